package faults

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// refusal runs the binary with 256 MiB of memory at most.
func refusal(t *testing.T, input []byte) string {
	capped := exec.Command("sh", "-c", `ulimit -d 262144 && exec "$0"`, harness.Binary(t))
	// The threads' stacks count towards the limit, and their number grows with the processors.
	capped.Stdin, capped.Env = bytes.NewReader(input), []string{"GOMAXPROCS=2"}
	output, err := capped.Output()
	require.Error(t, err)
	var result harness.Result
	require.NoError(t, json.Unmarshal(output, &result), "no result: %v", err)
	return result.Msg()
}

func TestOversizedArgumentsAreRefusedUnderAMemoryCap(t *testing.T) {
	for limit, value := range map[string]string{
		"exceed 16 MiB":       `"` + strings.Repeat("x", 300<<20) + `"`,
		"deeper than 64":      strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20),
		"than 1048576 values": "[" + strings.Repeat("{},", 4<<20) + "{}]",
	} {
		assert.Contains(t, refusal(t, []byte(`{"_ansible_module_name": "lxd_container", "name": `+value+"}")), limit)
	}
}

func TestOversizedXMLIsRefusedUnderAMemoryCap(t *testing.T) {
	tried := 0
	for _, m := range modules.All() {
		if !slices.ContainsFunc(m.New().Spec().Options, func(option argspec.Option) bool { return option.Name == "xml" }) {
			continue
		}
		args := harness.Args{"uri": lab.SocketURI(t.TempDir() + "/none"), "name": "x", "command": "define"}
		if m.Name == "virt_volume" {
			args["pool"], args["command"] = "p", "create"
		}
		for limit, xml := range map[string]string{
			"4 MiB":    "<a>" + strings.Repeat("x", 8<<20) + "</a>",
			"64":       strings.Repeat("<a>", 100_000),
			"elements": "<a>" + strings.Repeat("<b/>", 300_000) + "</a>",
			"entit":    `<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><a>&y;</a>`,
		} {
			tried++
			task := harness.Task{Module: m.Name, Args: args}.With(harness.Args{"xml": xml})
			assert.Contains(t, refusal(t, task.Input(t)), limit, m.Name)
		}
	}
	assert.Positive(t, tried)
}

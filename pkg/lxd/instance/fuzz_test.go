package instance

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

func FuzzMarksAndCloudInit(f *testing.F) {
	f.Add("a&job=delete", "web 1")
	f.Add("status: error\ndetail:\nfailed", "%zz")
	f.Add("warning\n{\"status\": \"done\", \"recoverable_errors\": {\"WARNING\": [\"x\"]}}", "")
	f.Fuzz(func(t *testing.T, text, name string) {
		mark := Mark{Job: rebuilding, Source: text, Running: len(text)%2 == 0, image: imageName{text, "i" + name}, owner: name}
		found := &api.Instance{Name: name, Project: text, Config: map[string]string{lxd.MarkKey: mark.encode(text, name)}}
		require.Equal(t, mark, MarkOf(found))
		found.Name += "-copy"
		require.True(t, MarkOf(found).inherited)

		status := parseCloudInit(lxd.Exit{Stdout: text})
		require.Contains(t, []string{"done", "degraded", "error", "running", "disabled", "not started"}, status.Status)
		require.NotNil(t, status.Errors)
		// Neither a warning before the report nor the words of an error may change the verdict.
		complaint := strings.ToValidUTF8(text, "?")
		report, err := json.Marshal(map[string]any{"status": "error", "errors": []string{complaint}})
		require.NoError(t, err)
		status = parseCloudInit(lxd.Exit{Code: 1, Stdout: "warning: " + strconv.Quote(name) + "\n" + string(report)})
		require.Equal(t, cloudInit{Status: "error", Errors: []string{complaint}}, status)
	})
}

package file

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func TestPlans(t *testing.T) {
	old := observation{kind: present, attributes: attributes{0o600, 7, 8}, content: summary{sha256: "old"}}
	for name, c := range map[string]struct {
		wish     Wish
		have     observation
		action   string
		want     attributes
		obstacle bool
	}{
		"new content keeps the attributes": {Wish{state: present, wanted: &summary{sha256: "new"}}, old, "update", old.attributes, false},
		"equal content":                    {Wish{state: present, wanted: &summary{sha256: "old"}}, old, "", old.attributes, false},
		"a mode alone":                     {Wish{state: present, mode: new(uint32(0o644))}, old, "set_attributes", attributes{0o644, 7, 8}, false},
		"a link lends nothing": {
			Wish{state: present, wanted: &summary{sha256: "new"}}, observation{kind: link, attributes: attributes{0o777, 7, 8}}, "update", attributes{mode: 0o644}, false,
		},
		"a new folder":        {Wish{state: directory}, observation{kind: absent}, "create", attributes{mode: 0o755}, false},
		"a file is no folder": {Wish{state: directory}, old, "", attributes{mode: 0o755}, true},
		"a mode needs a file": {Wish{state: present}, observation{kind: absent}, "", attributes{mode: 0o644}, true},
		"a full folder stays": {Wish{state: absent}, observation{kind: directory, entries: 1}, "", attributes{mode: 0o644}, true},
	} {
		c.wish.run = new(module.Run)
		plan, err := c.wish.Plan(c.have)
		require.NoError(t, err, name)
		var action string
		for _, step := range plan.Steps {
			action += step.Action
		}
		assert.Equal(t, c.action, action, name)
		assert.Equal(t, c.want, c.wish.attributesFor(c.have), name)
		assert.Equal(t, c.obstacle, len(plan.Missing)+len(plan.Blocked) > 0, name)
	}
}

func TestModeAsANumber(t *testing.T) {
	for _, written := range []string{"400", "440", "444", "500", "550", "555", "600", "640", "644", "660", "664", "666", "700", "750", "755", "775", "777"} {
		_, err := parseMode(json.Number(written))
		assert.Error(t, err, "%s without a zero was taken as decimal", written)

		// If the mode was written with a leading zero, YAML has already converted it from octal.
		octal, _ := strconv.ParseUint(written, 8, 32)
		mode, err := parseMode(json.Number(strconv.FormatUint(octal, 10)))
		require.NoError(t, err, written)
		assert.EqualValues(t, octal, *mode)
	}
}

package container

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValuesInsideDictionaries(t *testing.T) {
	text, err := (&volume{storage: "lvm", size: 2, options: map[string]any{"mountoptions": []any{"noatime", "nodev"}, "backup": "yes\n"}}).text("/data")
	require.NoError(t, err)
	assert.Equal(t, "lvm:2,backup=1,mountoptions=noatime;nodev,mp=/data", text)

	for _, retyped := range []any{false, json.Number("1.1")} {
		wish := new(Wish)
		wish.Spec()
		wish.ostype, wish.config = "auto", map[string]any{"description": retyped, "console": false}
		_, err := wish.wantedConfig()
		assert.ErrorContains(t, err, "config: description takes text")
	}
}

package snapshot

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

func FuzzNote(f *testing.F) {
	f.Add(`{"mounts": {"mp0": "/a,mp=/b", "hookscript": "x"}, "running": true}`, "notes\nmore")
	f.Fuzz(func(t *testing.T, text, description string) {
		read := func(stored string) (note, string, bool) {
			guest := &proxmox.Guest{Config: proxmox.Params{"description": stored}}
			guest.Type = proxmox.LXC
			return readNote(guest)
		}
		written := note{Mounts: proxmox.Params{"mp0": strings.ToValidUTF8(text, "?")}, Running: true}
		encoded, err := json.Marshal(written)
		require.NoError(t, err)
		n, rest, found := read(notePrefix + string(encoded) + "\n" + description)
		require.Equal(t, []any{written, description, true}, []any{n, rest, found})

		if n, rest, found = read(notePrefix + text); !found {
			require.Equal(t, notePrefix+text, rest)
			return
		}
		for key := range n.Mounts {
			require.Regexp(t, `^mp\d*$`, key)
		}
	})
}

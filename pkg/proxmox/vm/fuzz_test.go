package vm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// FuzzSettings holds that a value means the same before and after it is sent, so that a second run changes nothing.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		"lvm:10, ssd=on,bps=1048576,mbps_max=2", "virtio=bc:24:11:0a:0b:0c,tag=05", "order=scsi0;net0", "Web; db", "\ufeffssh-ed25519 AA+/= a%20b\r\n\r\n", "1.50",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, key := range []string{"scsi0", "net0", "boot", "agent", "ipconfig0", "hotplug", "cpulimit", "description"} {
			sent, err := clean(key, text)
			if err != nil {
				continue
			}
			again, err := clean(key, sent)
			require.NoError(t, err, key)
			require.Equal(t, sent, again, key)
			// A drive loses the options that are off and that its bus lacks.
			require.True(t, property.Same(key, text, sent) || key == "scsi0" && strings.Contains(text, "model"), key)
		}
		merged := property.MergeDrive(drive("lvm:vm-100-disk-0,mbps_rd=1,mbps_rd_max=2"), drive(text))
		require.Equal(t, merged, property.MergeDrive(merged, drive(text)))

		if tags, err := encodeTags(text); err == nil {
			require.True(t, property.Same("tags", text, tags))
		}
		key := strings.TrimSpace("ssh-ed25519 AA+/= " + strings.Join(strings.Fields(text), " "))
		sent, _ := encodeKeys("\ufeff" + key + "\r\n")
		require.Equal(t, key, property.Unescape(sent))
		again, _ := encodeKeys(sent)
		require.Equal(t, sent, again)
	})
}

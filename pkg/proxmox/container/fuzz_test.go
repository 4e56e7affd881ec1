package container

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// FuzzSettings also reaches the keys, tags and volume names of the package property.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"local-lvm:8, mp=/data,backup=on", "name=eth0,hwaddr=BC:24:11:0A:0B:0C\n", "mount=nfs,cifs,nesting=1", "Web, db;a", "mp07", "volume=/srv/a=b,mp=/data", "order=2,up=30"} {
		f.Add(seed, uint32(100))
	}
	f.Fuzz(func(t *testing.T, text string, id uint32) {
		for _, key := range []string{"rootfs", "mp0", "net0", "dev0", "features", "startup", "tags", "nameserver", "timezone"} {
			sent, err := encode(key, text)
			if err != nil {
				continue
			}
			again, err := encode(key, sent+"\r\n")
			require.NoError(t, err, key)
			require.Equal(t, sent, again, key)
			require.NotContains(t, sent, "\n", key)
			if property.IsMount(key) && sent != "" {
				require.Equal(t, mount(sent), mount(printMount(mount(sent))))
			}
		}

		if family := property.ContainerFamily(text); family != "" {
			require.Regexp(t, `^`+family+`(0|[1-9]\d{0,2})$`, text)
		}
		if !strings.Contains(text, "/") {
			for _, layout := range []string{"lvm:vm-%d-%s", "zfs:basevol-7-disk-0/subvol-%d-%s", "nfs:7/base-7-disk-0.qcow2/%d/%s"} {
				require.EqualValues(t, id, property.Owner(fmt.Sprintf(layout, id, text)), layout)
			}
			require.Zero(t, property.Owner("local:iso/"+text))
		}
	})
}

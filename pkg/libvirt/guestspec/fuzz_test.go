package guestspec

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

func FuzzDevicesAndText(f *testing.F) {
	for _, seed := range []string{"0000:3B:00.1", "046d:c52b\n", "<a> & 'b'\r\n\tc", "]]>", "\x1b[1m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if root, err := define(t, args{"host_devices": []any{args{"pci": text}}}, Facts{}); err == nil {
			var parts []any
			for _, name := range []string{"domain", "bus", "slot", "function"} {
				parts = append(parts, strings.TrimPrefix(xmldef.Attr(root, "devices/hostdev/source/address", name), "0x"))
			}
			require.Contains(t, []string{fmt.Sprintf("%s:%s:%s.%s", parts...), fmt.Sprintf("%s:%s.%s", parts[1:]...)}, strings.TrimSpace(text))
		}
		if root, err := define(t, args{"host_devices": []any{args{"usb": text}}}, Facts{}); err == nil {
			ids := xmldef.Attr(root, "devices/hostdev/source/vendor", "id") + ":" + xmldef.Attr(root, "devices/hostdev/source/product", "id")
			require.Equal(t, strings.TrimSpace(text), strings.ReplaceAll(ids, "0x", ""))
		}
		// What is sent must read back as it was given, or each run would be a change.
		if root, err := define(t, args{"description": text}, Facts{}); err == nil && strings.TrimSpace(text) != "" && utf8.ValidString(text) {
			require.Equal(t, text, xmldef.Text(parse(t, xmldef.Format(root)), "description"))
		}
	})
}

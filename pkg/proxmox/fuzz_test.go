package proxmox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func FuzzMarksAndAddresses(f *testing.F) {
	for _, seed := range []string{"notes\r\n\nmore\n", markPrefix + "shop 00\nrest", CloneMark, "https://pve1:8006/#v1:0", "fd00::1", " 0100 ", "pve1:80060"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		notes, _ := SplitMark(text)
		rest, mark := SplitMark(WithMark(notes, EarlyMark("shop", 100, text)))
		require.Equal(t, strings.TrimRight(notes, "\n"), rest)
		require.Equal(t, "shop", module.OwnerIn(mark, "100", text))
		require.Empty(t, module.OwnerIn(mark, "101", text))
		require.Equal(t, text, Unmarked(CloneMark+"\n"+text))

		if selector, err := ParseSelector(text, ""); err == nil {
			require.Regexp(t, fmt.Sprintf(`^\+?0*%d$`, selector.ID), strings.TrimSpace(text))
		}

		// A zone, as in fe80::1%eth0, is escaped on the way in only, and so is text outside ASCII.
		isEscaped := func(r rune) bool { return r == '%' || r > '~' }
		if address, err := (&Connection{host: text}).address(); err == nil && !strings.ContainsFunc(address, isEscaped) {
			again, err := (&Connection{host: address, port: 1}).address()
			require.NoError(t, err, address)
			require.Equal(t, address, again)
		}
	})
}

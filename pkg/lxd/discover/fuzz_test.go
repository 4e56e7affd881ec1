package discover

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// FuzzFilters gives an instance a value, which a filter for that very value must find, whatever it would mean as a pattern.
func FuzzFilters(f *testing.F) {
	for _, seed := range []string{"web", "a,b", "c++", "^a$", "a=b", "a)|(?:b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		g := new(guest)
		g.Name, g.Description = value, value
		g.ExpandedConfig, g.ExpandedDevices = map[string]string{"user.role": value}, lxd.Devices{"eth0": {"ipv4.address": value}}
		for _, key := range []string{"name", "description", "user.role", "u.r", "config.user.role", "expanded_devices.eth0.ipv4.address"} {
			if all, err := parseFilters([]string{key + "=" + value}); err == nil {
				require.True(t, all.pass(g), key)
			}
		}
		if value != "" && value == regexp.QuoteMeta(value) {
			require.False(t, wholeMatch(value)(value+"x") || wholeMatch(value)("x"+value))
		}
	})
}

package discover

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFacts(f *testing.F) {
	for _, seed := range []string{"lvm:vm-100-disk-0,size=8G", "name=eth0,ip=192.0.2.7/24,ip6=auto", "ip=dhcp,ip6=fe80::1/64", "a=b=c,d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if items, isMap := asFact("net0", text).(map[string]string); isMap {
			for key, value := range items {
				require.Contains(t, strings.Split(text, ","), key+"="+value)
			}
		} else {
			require.Equal(t, text, asFact("net0", text))
		}
		if address := (&guest{config: map[string]any{"net0": text}}).address(); address != "" {
			require.True(t, net.ParseIP(address).IsGlobalUnicast())
			require.Regexp(t, `(^|,)ip6?=`+regexp.QuoteMeta(address)+`($|[/,])`, text)
		}
	})
}

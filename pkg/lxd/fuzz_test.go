package lxd

import (
	"math"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPortsAddressesAndRecords(f *testing.F) {
	for _, seed := range []string{"80, 8000-8010", "10.0.0.7/24", " FD00:0::1/128", "p@ss/w#rd", "https://u:p@h#a@b https://h#a@b", "9-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 100 {
			return
		}
		if ports, err := Ports(text); err == nil && text != "" {
			numbers := regexp.MustCompile(`\d+`).FindAllString(text, -1)
			for _, number := range numbers {
				port, _ := strconv.Atoi(number)
				require.True(t, port <= math.MaxUint16 && slices.Contains(ports, port), number)
			}
			require.True(t, strings.Contains(text, "-") || len(ports) == len(numbers))
		}

		plain := PlainAddress(text)
		require.Equal(t, plain, PlainAddress(plain))
		if address := net.ParseIP(text); address != nil {
			require.True(t, address.Equal(net.ParseIP(plain)))
		}

		server := url.URL{Scheme: "https", User: url.UserPassword(text, text), Host: "images.example.org", Path: "/base"}
		require.Equal(t, []string{"https://images.example.org/base#app@sha256:1"}, RecordedSources(server.String()+"#app@sha256:1"))
		sources := RecordedSources(text)
		require.Equal(t, sources, RecordedSources(strings.Join(sources, " ")))

		collection, name := splitPath(Path("profiles", text))
		require.Equal(t, []string{Path("profiles"), text}, []string{collection, name})
	})
}

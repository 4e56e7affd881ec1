package libvirt

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"
)

func FuzzPacketsAndARP(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x1d"+strings.Repeat("\x00", 30)), uint32(42))
	f.Add([]byte("Welcome to the host\n"), uint32(0))
	f.Fuzz(func(t *testing.T, data []byte, code uint32) {
		if p, err := readPacket(bytes.NewReader(data)); err == nil {
			require.Equal(t, data[:p.word(0)], []byte(p))
			require.Len(t, p.payload(), len(p)-headerSize)
		}

		var payload []byte
		for _, word := range []uint32{code, 0, 1, uint32(len(data))} {
			payload = binary.BigEndian.AppendUint32(payload, word)
		}
		require.Equal(t, golibvirt.Error{Code: code, Message: string(data)}, decodeError(slices.Concat(payload, data, []byte("the rest"))))
		require.Error(t, decodeError(data))

		const mac = "52:54:00:0a:0b:0c"
		table := string(data) + "\n192.0.2.7 0x1 0x2 " + mac + " * virbr0\n192.0.2.8 0x1 0x0 " + mac + " * virbr0\n"
		if !bytes.Contains(data, []byte("52:")) {
			require.Equal(t, []Address{{netip.MustParseAddr("192.0.2.7"), mac}}, OwnAddresses(parseARP(table), []string{strings.ToUpper(mac)}))
		}
	})
}

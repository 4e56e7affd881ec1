package xmldef

import (
	"fmt"
	"math/big"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSpellingsAndSecrets(f *testing.F) {
	for _, seed := range []string{"+007", "0x1f", "0b1", "52:54:0:A:b:C", "010.1", "FD00:0::1", "1B4E28BA2FA1-11D2-883F-0016D3CCA427", `'"><&`} {
		f.Add(seed, uint64(3<<30))
	}
	f.Fuzz(func(t *testing.T, text string, number uint64) {
		for _, spell := range []func(string) string{Number, CNumber, UUID, MAC, IP} {
			require.Equal(t, spell(text), spell(spell(text)))
		}
		for _, layout := range []string{"%d", "%#x", "0%o"} {
			require.Equal(t, fmt.Sprint(number), CNumber(fmt.Sprintf(layout, number)))
		}
		if address := net.ParseIP(text); address != nil {
			require.True(t, address.Equal(net.ParseIP(IP(text))))
		}
		if mac, err := ParseMAC(text); err == nil {
			require.Regexp(t, `^([0-9a-f]{2}:){5}[0-9a-f]{2}$`, mac)
		}

		size, ok := Bytes(RoundSize(number))
		require.True(t, ok && size == number)
		if factor, ok := Bytes("1", text); ok {
			exact := new(big.Int).Mul(new(big.Int).SetUint64(number), new(big.Int).SetUint64(factor))
			size, ok = Bytes(fmt.Sprint(number), text)
			require.True(t, ok == exact.IsUint64() && (!ok || size == exact.Uint64()))
		}

		// Wherever the text leaves the password, and even if it breaks the XML, the password must not show.
		const secret = "s3cr3t"
		if !strings.Contains(text, secret) && !strings.Contains(text, `"`) {
			require.NotContains(t, Conceal(`<domain><graphics passwd="`+text+secret+`"/></domain>`), secret)
			require.NotContains(t, Conceal(`<domain><title a="`+text+`"/><graphics passwd = '`+secret+`'/></domain>`), secret)
		}
	})
}

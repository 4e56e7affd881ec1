package argspec

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

// FuzzNumbers holds integers and sizes against exact arithmetic.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"010", "2.0", "-1e3", "1.5", "9223372036854775808", ".5", "1_0"} {
		f.Add(seed, uint8(3))
	}
	decimal := regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string, power uint8) {
		exact, isNumber := new(big.Rat), decimal.MatchString(text)
		whole, err := toInt(text)
		if !isNumber {
			require.False(t, err == nil && !strings.ContainsFunc(text, unicode.IsDigit))
			return
		}
		exact.SetString(text)
		if require.Equal(t, exact.IsInt() && exact.Num().IsInt64(), err == nil); err == nil {
			require.Equal(t, exact.Num().Int64(), whole)
		}

		power %= 7
		size, err := toSize(text+[]string{"B", "K", "MB", " GiB", "t", "petabyte", "E"}[power], Bytes)
		wanted, _ := exact.Mul(exact, big.NewRat(1<<(10*power), 1)).Float64()
		if err == nil {
			require.InDelta(t, wanted, float64(size), 0.5)
		} else {
			require.True(t, wanted >= math.MaxInt64 || strings.ContainsAny(text, "+-eE") || strings.HasSuffix(text, "."), err)
		}
	})
}

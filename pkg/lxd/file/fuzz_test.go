package file

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzMode writes a mode in each way that YAML allows. It must be read as it was meant, or refused.
func FuzzMode(f *testing.F) {
	for _, seed := range []uint16{0o644, 0o400, 0o440, 0o4755, 0o1777, 0o7, 0} {
		f.Add(seed, "u+x")
	}
	f.Fuzz(func(t *testing.T, meant uint16, text string) {
		meant &= 0o7777
		for _, layout := range []string{"%o", "%04o", "0o%o", " 0%o\n"} {
			mode, err := parseMode(fmt.Sprintf(layout, meant))
			require.NoError(t, err)
			require.EqualValues(t, meant, *mode)
		}
		// Without quotes, 0644 arrives as 420. A mode that its owner can read may also have been written without the zero.
		// Only 511 cannot be told apart, since it is what 0777 arrives as.
		numbers := []string{strconv.Itoa(int(meant))}
		if meant != 0o511 && meant&0o400 != 0 && meant&0o077&^(meant>>6*0o11) == 0 && meant&0o007&^(meant>>3) == 0 {
			numbers = append(numbers, fmt.Sprintf("%o", meant))
		}
		for _, number := range numbers {
			if mode, err := parseMode(json.Number(number)); err == nil {
				require.EqualValues(t, meant, *mode, number)
			}
		}
		if mode, err := parseMode(text); err == nil {
			require.Regexp(t, fmt.Sprintf(`^(0o)?0*%o$`, *mode), strings.TrimSpace(text))
		}
	})
}

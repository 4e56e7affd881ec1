package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChecksumAsItIsCopied(t *testing.T) {
	sum := strings.Repeat("a1", 16)
	for _, given := range []string{sum + "  a.iso\n", sum + "\ta.iso", "md5:" + strings.ToUpper(sum)} {
		wish := Wish{algorithm: "md5", checksum: given}
		require.NoError(t, wish.checkOptions())
		assert.Equal(t, sum, wish.checksum)
	}
}

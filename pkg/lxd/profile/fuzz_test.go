package profile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzMark(f *testing.F) {
	f.Add("eth0&item=root;%", int64(1700000000123456789))
	f.Fuzz(func(t *testing.T, item string, started int64) {
		written := mark{items: []string{item, "limits.cpu"}, lastStart: time.Unix(0, started).UTC()}
		require.Equal(t, written, parseMark(written.String()))
		damaged := parseMark(item)
		require.Equal(t, damaged.items, parseMark(damaged.String()).items)
	})
}

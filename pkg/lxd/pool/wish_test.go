package pool

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The lab has only dir pools, which keep their source as it is given and have no size.
func TestPoolOnADevice(t *testing.T) {
	zfs := map[string]string{"source": "fast", "volatile.initial_source": "/dev/sdb", "size": "1GiB"}
	for _, c := range []struct {
		key, want string
		satisfied bool
	}{
		{"source", "/dev/sdb", true}, {"source", "fast", true}, {"source", "/dev/sdc", false},
		{"source.wipe", "true", true}, {"size", "1024MiB", true}, {"size", "1GB", false},
	} {
		require.Equal(t, c.satisfied, satisfied(zfs, c.key, c.want), "%s: %s", c.key, c.want)
	}
	require.False(t, satisfied(map[string]string{}, "source.wipe", "true"), "a pool that is not built yet needs the key")
	require.NoError(t, vet("size", "1GiB", "2GiB"))
	require.ErrorContains(t, vet("size", "1GiB", "1GB"), "could lose data")
}

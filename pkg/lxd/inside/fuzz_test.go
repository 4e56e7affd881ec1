package inside

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAccounts(f *testing.F) {
	f.Add("root:x:0:0:root:/root:/bin/sh\r\n+::::::\n\n#\nshort:x", uint32(1000), uint32(100))
	f.Fuzz(func(t *testing.T, others string, id, group uint32) {
		if found, err := findAccount(others, "user", "app"); err == nil {
			require.Equal(t, "app", found.Name)
			require.Contains(t, others, "app:")
			return
		}
		found, err := findAccount(fmt.Sprintf("%s\napp:x:%d:%d::/srv/app:/bin/sh\n", others, id, group), "user", "app")
		require.NoError(t, err)
		require.Equal(t, Account{Name: "app", ID: id, Group: group, Home: "/srv/app"}, found)

		found, err = findAccount(others, "user", fmt.Sprint(id))
		require.NoError(t, err)
		require.True(t, found.ID == id || found.Name == fmt.Sprint(id), "a number means that number, unless it is a user's name")
	})
}

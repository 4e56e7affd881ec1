package lxd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSettingsAreTidiedAndFreeTextStays(t *testing.T) {
	config, err := ParseConfig("config", map[string]any{
		"limits.memory": "1GiB\n", "hwaddr": "\ufeff00:16:3e:0a:0b:0c\r\n", "cloud-init.user-data": "\ufeff#cloud-config\n",
		"user.note": "\ufeffa\n", "environment.A": "a\n", "raw.lxc": "a = b\n", "core.trust_password": "a\n",
	})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"limits.memory": "1GiB", "hwaddr": "00:16:3e:0a:0b:0c", "cloud-init.user-data": "#cloud-config\n",
		"user.note": "\ufeffa\n", "environment.A": "a\n", "raw.lxc": "a = b\n", "core.trust_password": "a\n",
	}, config)
}

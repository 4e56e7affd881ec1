package proxmox

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRawKeysOnlyLoseTheEnvironment(t *testing.T) {
	config := row{"lxc": []any{[]any{"lxc.environment.runtime", "KEY=x"}, []any{"lxc.cap.drop", "mknod"}}}
	hideSecrets(config)
	assert.Equal(t, row{"lxc": []any{[]any{"lxc.environment.runtime", "(hidden)"}, []any{"lxc.cap.drop", "mknod"}}}, config)
}

package snapshot

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/canonical/lxd/shared/api"
)

// note is a file that saves what the server erases during a restore, so that the next run can put it back if this one is
// killed. It is only a safeguard, so the restore goes ahead even if the file cannot be written.
type note string

func noteFor(instance *api.Instance, suffix string) note {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	identity := sha256.Sum256(fmt.Appendln(nil, instance.Project, instance.Name, instance.CreatedAt.UnixNano()))
	return note(filepath.Join(cache, "brisk-virt-restores", fmt.Sprintf("%x%s", identity[:16], suffix)))
}

func (n note) read() string {
	text, _ := os.ReadFile(string(n))
	return string(text)
}

func (n note) write(text string) {
	if n != "" && text != n.read() && os.MkdirAll(filepath.Dir(string(n)), 0o700) == nil {
		_ = os.WriteFile(string(n), []byte(text), 0o600)
	}
}

func (n note) remove() { _ = os.Remove(string(n)) }

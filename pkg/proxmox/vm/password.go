package vm

import (
	"context"
	"strings"

	"github.com/GehirnInc/crypt/sha256_crypt"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// passwordCheck is what is known of the VM's cloud-init password, given the task's.
type passwordCheck int

const (
	passwordDiffers passwordCheck = iota
	passwordSame
	passwordUnreadable
)

func (v *Wish) checkPassword(ctx context.Context, guest *proxmox.Guest) (passwordCheck, error) {
	wanted := v.wanted["cipassword"]
	if wanted == "" || guest.Config["cipassword"] == "" {
		return passwordDiffers, nil
	}
	stored, err := v.storedPassword(ctx, guest)
	switch {
	case stored == "":
		return passwordUnreadable, err
	case matches(stored, wanted), matches(strings.Trim(stored, `"'`), wanted):
		return passwordSame, nil
	}
	return passwordDiffers, nil
}

// storedPassword reads the generated user data, the only place where the server shows what it stored. It returns "" if the
// password is not shown there.
func (v *Wish) storedPassword(ctx context.Context, guest *proxmox.Guest) (string, error) {
	var userData string
	if err := v.client.Get(ctx, guest.Path("/cloudinit/dump?type=user"), &userData); err != nil && !proxmox.Denied.In(err) {
		return "", err
	}
	for line := range strings.Lines(userData) {
		if stored, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "password: "); ok && stored != serverMask {
			return stored, nil
		}
	}
	return "", nil
}

// matches compares a password with the stored one. It only computes the server's own kind of hash, since a hash with its own
// number of rounds could take hours.
func matches(stored, password string) bool {
	return stored == password ||
		(strings.HasPrefix(stored, "$5$") && !strings.Contains(stored, "rounds=") && sha256_crypt.New().Verify(stored, []byte(password)) == nil)
}

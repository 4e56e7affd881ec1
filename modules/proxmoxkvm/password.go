package proxmoxkvm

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

// checkPassword reads the generated user data, the only place where the server shows what it stored.
func (v *vm) checkPassword(ctx context.Context, guest *proxmox.Guest) (passwordCheck, error) {
	wanted := v.wanted["cipassword"]
	if wanted == "" || guest.Config["cipassword"] == "" {
		return passwordDiffers, nil
	}
	var userData string
	if err := v.client.Get(ctx, guest.Path("/cloudinit/dump?type=user"), &userData); proxmox.Says(err, "Permission check failed") {
		return passwordUnreadable, nil
	} else if err != nil {
		return passwordUnreadable, err
	}
	for line := range strings.Lines(userData) {
		stored, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "password: ")
		switch {
		case !ok, stored == serverMask:
		case matches(stored, wanted), matches(strings.Trim(stored, `"'`), wanted):
			return passwordSame, nil
		default:
			return passwordDiffers, nil
		}
	}
	return passwordUnreadable, nil
}

// matches only computes the server's own kind of hash, since one that states its rounds could take hours.
func matches(stored, password string) bool {
	return stored == password ||
		(strings.HasPrefix(stored, "$5$") && !strings.Contains(stored, "rounds=") && sha256_crypt.New().Verify(stored, []byte(password)) == nil)
}

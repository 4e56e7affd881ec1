package snapshot

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

func (s *Wish) observeRollback(ctx context.Context, have *history) (err error) {
	if err = s.client.ReadSnapshot(ctx, have.guest.Place, have.own); err == nil {
		have.sharing, err = s.client.Sharing(ctx, have.guest.Place, rewound(*have)...)
	}
	return err
}

// rewound lists the volumes whose newer contents a rollback discards. They need not be the guest's own.
func rewound(have history) (volumes []string) {
	for key, value := range have.own.Config {
		volume := proxmox.VolumeIn(key, value)
		if key != "vmstate" && strings.Contains(volume, ":") && !strings.Contains(value, "media=cdrom") {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func (s *Wish) planRollback(plan *module.Plan, have history) {
	guest, then := have.guest, have.own.Config
	have.sharing.Guard(plan, s.force)
	changes := []module.Change{module.Changed("now", s.name, "contents_as_of")}
	for _, volume := range rewound(have) {
		changes = append(changes, module.Changed("as of now", "as of "+s.name, "volumes", volume))
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(guest.Config)), slices.Collect(maps.Keys(then))) {
		// The server masks the present password, so only its presence can be compared.
		bothHavePassword := key == "cipassword" && guest.Config[key] != "" && then[key] != ""
		if isRolledBack(key) && guest.Config[key] != then[key] && !bothHavePassword {
			changes = append(changes, proxmox.Change(key, guest.Config[key], then[key]))
		}
	}
	after := proxmox.Stopped
	if then["vmstate"] != "" {
		after = proxmox.Running
	}
	if after != guest.State {
		changes = append(changes, module.Changed(guest.State, after, "state"))
	}
	plan.Destroy("rollback", func(ctx context.Context) error {
		return s.write(ctx, http.MethodPost, guest.SnapshotPath(s.name, "/rollback"), nil)
	}, changes...)
}

// isRolledBack is false for the keys that a rollback keeps, and for the server's own records.
func isRolledBack(key string) bool {
	return !strings.HasPrefix(key, "unused") && !strings.HasPrefix(key, "running") &&
		!slices.Contains([]string{"description", "digest", "parent", "snaptime", "vmgenid", "vmstate"}, key)
}

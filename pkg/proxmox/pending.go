package proxmox

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// PendingChange is one key's change that is not in effect yet.
type PendingChange struct {
	Key            string
	Value, Pending Text
	// Delete is 1 for a removal, and 2 for one that also destroys the volume.
	Delete Text
}

func (c PendingChange) waits() bool { return c.Pending != "" || c.Delete.Int() > 0 }

// PendingKeys lists all that awaits a restart, and is never nil.
func (g *Guest) PendingKeys() []string {
	keys := slices.AppendSeq(append([]string{}, g.unseeded...), maps.Keys(g.Pending))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// PendingSince returns PendingKeys, plus the cloud-init keys that have changed since an earlier reading of the running VM.
// The server does not list a changed name, ipconfigN or password as pending, and it masks the password.
func (g *Guest) PendingSince(before *Guest, newPassword bool) []string {
	now := *g
	if before != nil && before.IsUp() && g.IsUp() && g.HasCloudInit() {
		for key, value := range g.Config {
			if g.seeds(key) && seedValue(key, value) != seedValue(key, before.Config[key]) || key == "cipassword" && newPassword {
				now.unseeded = append(slices.Clone(now.unseeded), key)
			}
		}
	}
	return now.PendingKeys()
}

// PendingReturn documents PendingKeys.
func PendingReturn() module.Return {
	return module.Return{Name: "pending", Type: argspec.List, When: "when the VM exists", Sample: `["cores", "net0"]`,
		Doc: "The keys whose change awaits a restart of the VM, those for cloud-init included. In check mode, only those that were waiting before the task."}
}

// HasCloudInit tells whether the VM has a cloud-init drive.
func (g *Guest) HasCloudInit() bool {
	for key, value := range g.Config {
		if drive, _ := property.Drive().Parse(value); property.IsDrive(key) && drive.IsCloudInit() {
			return true
		}
	}
	return false
}

// seeds tells whether the cloud-init drive is built from the key. A NIC only counts if it has an ipconfigN.
func (g *Guest) seeds(key string) bool {
	if property.Family(key) == "net" {
		return g.Config["ipconfig"+strings.TrimPrefix(key, "net")] != ""
	}
	return property.Family(key) == "ipconfig" || slices.Contains(strings.Fields("name cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys"), key)
}

func seedValue(key, value string) string {
	if nic, _ := property.NIC().Parse(value); property.Family(key) == "net" {
		return nic["macaddr"]
	}
	return value
}

// ReadPending refreshes Pending, which Read leaves empty for a VM that is down.
func (c *Client) ReadPending(ctx context.Context, guest *Guest) error {
	var entries []PendingChange
	if err := c.Get(ctx, guest.Path("/pending"), &entries); err != nil {
		return err
	}
	guest.Pending = map[string]PendingChange{}
	for _, entry := range entries {
		if entry.waits() {
			guest.Pending[entry.Key] = entry
		}
		// A resize only rewrites the value in effect.
		now, _ := property.Drive().Parse(string(entry.Value))
		next, _ := property.Drive().Parse(guest.Config[entry.Key])
		if VolumeIn(entry.Key, guest.Config[entry.Key]) != "" && next["file"] == now["file"] && next.Size() < now.Size() {
			next["size"] = now["size"]
			guest.Config[entry.Key] = property.Drive().Print(next)
		}
	}
	if !guest.IsUp() || !guest.HasCloudInit() {
		return nil
	}
	return c.readUnseeded(ctx, guest)
}

// readUnseeded reads the cloud-init settings that are not on the drive yet. The server stores them at once, but only writes
// the drive at the next start.
func (c *Client) readUnseeded(ctx context.Context, guest *Guest) error {
	var entries []PendingChange
	if err := c.Get(ctx, guest.Path("/cloudinit"), &entries); err != nil && !notImplemented.In(err) {
		return err
	}
	guest.unseeded = nil
	for _, entry := range entries {
		if entry.waits() && guest.seeds(entry.Key) {
			guest.unseeded = append(guest.unseeded, entry.Key)
		}
	}
	return nil
}

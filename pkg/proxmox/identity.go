package proxmox

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// BlankRemedy is the remedy for a blank name or id beside the other.
const BlankRemedy = "give its value, or leave the option out"

// Name is empty for a guest without one.
func (g *Guest) Name() string {
	if g.Type == LXC {
		return g.Config["hostname"]
	}
	return g.Config["name"]
}

// IsShell tells the empty VM that a failed restore leaves, or a creation or clone that died and was unlocked.
// A finished VM always has keys that the server generates.
func (g *Guest) IsShell() bool {
	for key, value := range g.Config {
		if key != "lock" && (key != "description" || strings.TrimSpace(value) != "qmclone temporary file") {
			return false
		}
	}
	return true
}

// Finished refuses a guest whose making has not ended.
func (g *Guest) Finished() error {
	if lock := g.Config["lock"]; beingMade(lock) {
		return fmt.Errorf("VM %d is locked (%s), so it is not finished; wait for that to end or, %s", g.ID, lock, g.unlockRemedy(lock))
	} else if g.IsShell() {
		return fmt.Errorf("VM %d is the empty remainder of a restore, clone or creation that failed; "+
			"remove it with proxmox_kvm and state: absent, then make it again", g.ID)
	}
	return nil
}

// Confirm refuses a guest that has the selector's id, but not its name.
func (s Selector) Confirm(guest *Guest) error {
	wanted, name := strings.TrimSpace(s.Name), guest.Name()
	standIn := listed{VMID: Text(fmt.Sprint(guest.ID)), Name: Text(wanted)}.nameless()
	if wanted == "" || wanted == name || name == "" && standIn {
		return nil
	}
	fact := fmt.Sprintf("it is called %q, not %q", name, wanted)
	if name == "" {
		fact = fmt.Sprintf("it has no name, so it is not %q", wanted)
	}
	return fmt.Errorf("the id and the name disagree: VM %d exists, but %s; correct the one that is wrong", guest.ID, fact)
}

// Namesakes lists the ids of the VMs that have a name, as far as their names can be read.
func (c *Client) Namesakes(ctx context.Context, name string) (ids []string, err error) {
	all, err := c.guests(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(guest listed) bool { return guest.Type != QEMU })
	_, err = c.refreshNames(ctx, all)
	for _, guest := range all {
		if string(guest.Name) == name {
			ids = append(ids, string(guest.VMID))
		}
	}
	return ids, err
}

package proxmox

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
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
func (c *Client) Namesakes(ctx context.Context, name string) ([]string, error) {
	names, err := c.roll(ctx, false)
	return idsOf(names.byName[name]), err
}

// IDRef names a guest by its id.
func IDRef(id int) module.Ref { return module.Ref{Kind: "id", Name: strconv.Itoa(id)} }

// NameRef names a guest by its name.
func NameRef(name string) module.Ref { return module.Ref{Kind: "name", Name: name} }

// Refs names a guest by all that the selector gives, the id first.
func (s Selector) Refs() (refs []module.Ref) {
	if s.ID != 0 {
		refs = append(refs, IDRef(s.ID))
	}
	if s.Name != "" {
		refs = append(refs, NameRef(s.Name))
	}
	return refs
}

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

// IsShell tells whether the guest is the empty remainder of a failed restore, or of a creation or clone that died and was
// unlocked. A finished VM always has keys that the server generates, and a finished container has its root disk.
func (g *Guest) IsShell() bool {
	if g.Type == LXC {
		return g.Config["rootfs"] == ""
	}
	for key, value := range g.Config {
		if key != "lock" && (key != "description" || strings.TrimSpace(value) != "qmclone temporary file") {
			return false
		}
	}
	return true
}

// Finished returns an error if the guest's creation has not ended.
func (g *Guest) Finished() error {
	if lock := g.Config["lock"]; beingMade(lock) {
		return fmt.Errorf("%s is locked (%s), so it is not finished; wait for that to end or, %s", g.Label(), lock, g.unlockRemedy(lock))
	} else if g.IsShell() {
		return fmt.Errorf("%s is the empty remainder of a restore, clone or creation that failed; "+
			"remove it with %s and state: absent, then make it again", g.Label(), g.either("proxmox_kvm", "proxmox"))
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
	return fmt.Errorf("the id and the name disagree: %s exists, but %s; correct the one that is wrong", guest.Label(), fact)
}

// Namesakes lists the ids of the guests that have a selector's name, as far as their names can be read.
func (c *Client) Namesakes(ctx context.Context, wanted Selector) ([]string, error) {
	names, err := c.roll(ctx, wanted)
	return idsOf(names.byName[wanted.Name]), err
}

// IDRef names a guest by its id.
func IDRef(id int) module.Ref { return module.Ref{Kind: "id", Name: strconv.Itoa(id)} }

// Refs names a guest by all that the selector gives, the id first.
func (s Selector) Refs() (refs []module.Ref) {
	if s.ID != 0 {
		refs = append(refs, IDRef(s.ID))
	}
	if s.Name != "" {
		refs = append(refs, module.Ref{Kind: s.noun(), Name: s.Name})
	}
	return refs
}

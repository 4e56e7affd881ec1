package network

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// Identity is what a task's XML says of which network it is. Either part may be empty.
type Identity struct{ Name, UUID string }

// IdentityIn reads the identity of a definition.
func IdentityIn(definition *etree.Element) Identity {
	text := func(tag string) string {
		if child := definition.SelectElement(tag); child != nil {
			return strings.TrimSpace(child.Text())
		}
		return ""
	}
	return Identity{text("name"), xmldef.UUID(text("uuid"))}
}

func (n *Network) uuid() string { return n.Current().node.Child("uuid").Content() }

// uuidOwner names the other network, if any, that has the UUID in the task's XML.
func (r *Wish) uuidOwner(ctx context.Context, n *Network) (string, error) {
	uuid, _ := hex.DecodeString(strings.ReplaceAll(r.goal.InXML.UUID, "-", ""))
	if len(uuid) != len(golibvirt.UUID{}) || n != nil && n.uuid() == r.goal.InXML.UUID {
		return "", nil // libvirt will say what is wrong with a malformed one
	}
	owner, err := libvirt.Get(ctx, r.client, func(rpc *libvirt.RPC) (golibvirt.Network, error) {
		return rpc.NetworkLookupByUUID(golibvirt.UUID(uuid))
	})
	if libvirt.IsNotFound(err) {
		return "", nil
	}
	return owner.Name, err
}

// checkIdentity refuses a destructive plan if the XML may describe a different network than the name does. XML from another
// host may still be applied under any name.
func (p *planner) checkIdentity() error {
	if !p.plan.Destructive || len(p.plan.Steps) == 0 || p.have.Network == nil {
		return nil
	}
	given, applied := p.goal.InXML, p.goal.Definition != nil
	switch {
	case p.have.uuidOwner != "":
		return fmt.Errorf("the UUID in the XML is that of %s; check the name, or remove <uuid> from the XML", Title(p.have.uuidOwner))
	case !applied && given.Name != "" && given.Name != p.goal.Name:
		return fmt.Errorf("the XML names %s; make the names agree, or leave xml out", Title(given.Name))
	case !applied && given.UUID != "" && given.UUID != p.have.uuid():
		return fmt.Errorf("it has the UUID %s, and the XML gives %s; check the name, or leave xml out", p.have.uuid(), given.UUID)
	}
	return nil
}

package network

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// fallback is the definition to go back to if a new one does not start. Meanwhile it is kept in the metadata of a helper
// network that is never started, so that it survives a crash of the task or the daemon.
type fallback struct {
	xml        string
	wasRunning bool
}

// fallbackTag ends in "secrets", so that results mask the element's text.
const fallbackTag = "definition-with-secrets"

func fallbackHolder(network string) (name, uuid string) {
	sum := sha256.Sum256([]byte(network))
	return fmt.Sprintf("brisk-previous-%x", sum[:4]), xmldef.UUID(fmt.Sprintf("%x", sum[:16]))
}

// findFallback returns nil unless an earlier task was interrupted.
func (r *Wish) findFallback(ctx context.Context) (*fallback, error) {
	name, _ := fallbackHolder(r.goal.Name)
	holder, err := Lookup(ctx, r.client, name)
	if holder == nil {
		return nil, err
	}
	saved := holder.Current().node.Source.FindElement("metadata/" + fallbackTag)
	if saved == nil {
		return nil, nil
	}
	return &fallback{saved.Text(), saved.SelectAttrValue("running", "") == "true"}, nil
}

func (r *Wish) saveFallback(ctx context.Context, previous fallback) error {
	name, uuid := fallbackHolder(r.goal.Name)
	root := etree.NewElement("network")
	root.CreateElement("name").SetText(name)
	root.CreateElement("uuid").SetText(uuid)
	xmldef.Add(root, "forward", "mode", "bridge")
	xmldef.Add(root.CreateElement("metadata"), "brisk:"+fallbackTag, "xmlns:brisk", "https://github.com/brisk-virt/brisk.virt/previous",
		"running", strconv.FormatBool(previous.wasRunning)).SetText(previous.xml)
	return r.client.Write(ctx, func(rpc *libvirt.RPC) error {
		_, err := rpc.NetworkDefineXML(xmldef.Format(root))
		return err
	})
}

func (r *Wish) dropFallback(ctx context.Context) error {
	name, _ := fallbackHolder(r.goal.Name)
	err := r.client.Write(ctx, func(rpc *libvirt.RPC) error {
		handle, err := rpc.NetworkLookupByName(name)
		if err != nil {
			return err
		}
		return rpc.NetworkUndefine(handle)
	})
	if libvirt.IsNotFound(err) {
		return nil
	}
	return err
}

package pool

import (
	"context"
	"fmt"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// resolveName picks the pool whose name has the XML's spaces around it, if there is one.
func (p *Wish) resolveName(ctx context.Context) (err error) {
	before := p.Name
	p.naming.Name, p.naming.Destroys = p.Name, p.removes() || p.mode == "overwrite"
	p.Name, err = p.naming.Resolve(func(name string) (bool, error) {
		pool, err := storage.FindPool(ctx, p.client, name)
		return pool != nil, err
	})
	for _, root := range []*etree.Element{p.given, p.definition} {
		if root != nil && p.Name != before {
			xmldef.Ensure(root, "name").SetText(p.Name)
		}
	}
	return err
}

// keepSpaces keeps the spaces around a stored value if the XML has them too. It also keeps those in the place of a pool
// that may hold data, since without them the pool would show other storage.
func (p *Wish) keepSpaces(ctx context.Context, have *snapshot) error {
	if p.given == nil || have.stored == nil {
		return nil
	}
	xmldef.KeepSpaces(p.given, have.stored, *p.xml)
	if p.definition == nil {
		return nil
	}
	xmldef.KeepSpaces(p.definition, have.stored, *p.xml)
	kind := kindOf(have.stored)
	if kind == "logical" || kind != kindOf(p.definition) {
		return nil // No volume group has a space in its name.
	}
	for _, path := range []string{"target/path", "source/name"} {
		if !xmldef.OnlySpacesDiffer(p.definition, have.stored, path) {
			continue
		}
		stored := xmldef.Text(have.stored, path)
		// A path that starts with a space is relative to the daemon's own folder, so it cannot be seen to be empty.
		if kind == "dir" && strings.HasPrefix(stored, "/") {
			listing, err := storage.Look(ctx, p.client, have.current())
			if err != nil || !listing.Cached && len(listing.Volumes) == 0 {
				return err
			}
		}
		p.definition.FindElement(path).SetText(stored)
		p.run.Warn(fmt.Sprintf("%s: its <%s> stays %q, with the spaces, since it may hold data there; "+
			"to change that, undefine the pool with state: absent, move the data, and run this task again", p, path, stored))
	}
	return nil
}

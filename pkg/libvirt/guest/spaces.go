package guest

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// resolveName picks the guest whose name has the XML's spaces around it, if there is one.
func (g *Wish) resolveName(ctx context.Context) (err error) {
	before := g.Name
	g.naming.Name, g.naming.Destroys = g.Name, g.Absent() || g.ends() && !g.defines()
	g.Name, err = g.naming.Resolve(func(name string) (bool, error) {
		all, err := g.client.Guests(ctx)
		_, exists := all[name]
		return exists, err
	})
	for _, root := range []*etree.Element{g.given, g.wish, g.beside} {
		if root != nil && g.Name != before {
			xmldef.Ensure(root, "name").SetText(g.Name)
		}
	}
	return err
}

// keepSpaces keeps the spaces around a stored value if the XML has them too. It always keeps those after the path of the
// UEFI variables, since without them the guest would get new variables.
func (g *Wish) keepSpaces(stored *etree.Element) {
	kept := xmldef.KeepSpaces(g.wish, stored, *g.xml)
	for _, at := range slices.DeleteFunc(kept, func(at string) bool { return at == "name" || at == "os/nvram" }) {
		g.run.Warn(fmt.Sprintf("%s: its <%s> has spaces around the value, as the XML has; if they are a slip, remove them from the XML", g, at))
	}
	if xmldef.OnlySpacesDiffer(g.wish, stored, "os/nvram") && path.IsAbs(xmldef.Text(stored, "os/nvram")) {
		file := xmldef.Text(stored, "os/nvram")
		g.wish.FindElement("os/nvram").SetText(file)
		g.run.Warn(fmt.Sprintf("%s: its <os/nvram> stays %q, with the spaces, since its UEFI variables may be there; "+
			"to change that, move the file and correct the path with virsh edit", g, file))
	}
}

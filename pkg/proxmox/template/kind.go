package template

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Kind makes the files a section of fleets and exports.
func Kind() module.Kind[*proxmox.Client] {
	return module.Kind[*proxmox.Client]{
		Section: "templates", Module: "proxmox_template", HoldsData: true, List: listAll, Named: named, Sweep: sweep,
		Doc: "The key is the file's name on the storage. A file cannot bear the fleet's mark, so O(state=absent) only removes it with O(delete_volumes).",
		New: func() module.Entry[*proxmox.Client] { return new(Wish) },
	}
}

// named also accepts the option name. An export sets that when it cannot use the object's name as the key.
func named(key string, args map[string]any) {
	if args["template"] == nil {
		args["template"] = cmp.Or(args["name"], any(key))
		delete(args, "name")
	}
}

// sweep drops force, which was meant to replace the file and not to take it from its users.
func sweep(args map[string]any, _ bool) { delete(args, "force") }

// names lists the names by which a guest may refer to the file.
func (w *Wish) names() []module.Ref {
	return slices.Compact([]module.Ref{proxmox.FileRef(w.folder() + w.name), proxmox.FileRef(w.volume())})
}

// Refs implements module.Entry. Nodes may each have a file of one name.
func (w *Wish) Refs() []module.Ref {
	return append([]module.Ref{{Kind: "copy", Scope: w.node, Name: w.volume()}}, w.names()...)
}

// Needs implements module.Entry.
func (*Wish) Needs() []module.Ref { return nil }

// Absent implements module.Entry.
func (w *Wish) Absent() bool { return w.state == "absent" }

func listAll(ctx context.Context, client *proxmox.Client, run *module.Run) (all []module.Found, err error) {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	contents := []string{"vztmpl", "iso", "import"}
	seen := map[string]bool{}
	for _, node := range nodes.Up() {
		storages, err := client.StoragesFor(ctx, node, strings.Join(contents, ","))
		if err != nil && !proxmox.IsUnreachable(err) {
			return nil, err
		} else if err != nil {
			run.Warn(fmt.Sprintf("node '%s' does not list its storages, so its files are left out", node))
		}
		for _, content := range contents {
			for _, storage := range storages.For(content) {
				site := &Wish{client: client, run: run, storage: storage, content: content}
				if storages.IsLocal(storage) {
					site.node = node
				} else if seen[site.folder()] {
					continue
				}
				found, err := site.list(ctx, node)
				if seen[site.folder()], all = true, append(all, found...); err != nil {
					return nil, err
				}
			}
		}
	}
	return all, nil
}

// list finds the files of the wish's storage and type.
func (w *Wish) list(ctx context.Context, node string) (all []module.Found, err error) {
	files, err := w.client.Files(ctx, node, w.storage, w.content)
	if proxmox.IsDeclined(err) || proxmox.IsUnreachable(err) {
		w.run.Warn(fmt.Sprintf("the storage '%s' cannot be listed on node '%s', so its files are left out: %v", w.storage, node, err))
		return nil, nil
	}
	slices.SortFunc(files, func(a, b proxmox.File) int { return cmp.Compare(a.VolID, b.VolID) })
	for _, file := range files {
		name := strings.TrimPrefix(file.VolID, w.folder())
		if strings.HasPrefix(name, stagedPrefix) || strings.Contains(name, "/") {
			continue
		}
		all = append(all, module.Found{
			Ref: module.Ref{Kind: "copy", Scope: w.node, Name: file.VolID}, Name: name, Qualifier: path.Join(w.node, w.storage, w.content),
			Export: func(context.Context) (module.Data, error) {
				return module.Data{"storage": w.storage, "content_type": w.content}.Put("node", w.node), nil
			},
		})
	}
	return all, err
}

package backup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

type snapshot struct {
	nodes proxmox.Nodes
	// guests are those that the task selects, on any node. A guest's Node is empty if the user lacks VM.Audit on it.
	guests []*proxmox.Guest
	// missing says what does not exist, and denials which privileges the user lacks.
	missing, denials []error
	// files holds the storage's backups by node. It is only read with max_age, for a removal, and where a node prunes.
	files map[string][]proxmox.File
	// retention holds the rule of each node that prunes.
	retention map[string]retention
	// heirs holds the ids whose young backup is that of an earlier guest.
	heirs map[int]bool
	now   time.Time
}

// asked lists the nodes that are to make backups.
func (w *Wish) asked(nodes proxmox.Nodes) []string {
	if w.node != "" {
		return []string{w.node}
	}
	return nodes.Up()
}

func (w *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if w.jobs != nil {
		return have, nil
	} else if have.nodes, err = w.client.Nodes(ctx); err != nil {
		return have, err
	} else if err := have.nodes.Usable(w.node); err != nil && w.node != "" {
		return have, err
	}
	have.files, have.retention, have.now = map[string][]proxmox.File{}, map[string]retention{}, time.Now()
	if w.removes() {
		err = w.observeStored(ctx, &have)
	} else if err = w.observeGuests(module.WithPreview(ctx), &have); err == nil {
		err = w.observeStorage(ctx, &have)
	}
	if err != nil {
		return have, err
	}
	if err := w.observeDenials(ctx, &have); err != nil || w.removes() {
		return have, err
	}
	err = w.observeHeirs(ctx, &have)
	return have, err
}

func (w *Wish) observeGuests(ctx context.Context, have *snapshot) (err error) {
	ids := w.ids
	switch w.mode {
	case "all":
		have.guests, err = w.client.Places(ctx)
		return err
	case "pool":
		pool, err := w.client.Pool(ctx, w.pool)
		if ids = nil; pool == nil {
			have.missing = append(have.missing, proxmox.MissingPool(w.pool))
			return err
		}
		for _, member := range pool.Members {
			if member.Storage == "" {
				ids = append(ids, member.VMID.Int())
			}
		}
	}
	for _, id := range ids {
		wanted := proxmox.Selector{ID: id, Containers: true}
		if guest, err := w.client.Locate(ctx, wanted); proxmox.IsUnseen(err) {
			have.guests = append(have.guests, &proxmox.Guest{Place: proxmox.Place{ID: id}})
		} else if err != nil {
			return err
		} else if guest == nil {
			have.missing = append(have.missing, wanted.Missing())
		} else {
			have.guests = append(have.guests, guest)
		}
	}
	return nil
}

func (w *Wish) observeStorage(ctx context.Context, have *snapshot) error {
	for _, node := range w.asked(have.nodes) {
		isOn := func(node string) bool {
			return slices.ContainsFunc(have.guests, func(guest *proxmox.Guest) bool { return guest.Node == node })
		}
		if !isOn(node) && !isOn("") {
			continue
		}
		storages, err := w.client.StoragesFor(ctx, node, "backup")
		if err != nil {
			return err
		}
		lacking := storages.Lacking(w.storage)
		if isOn(node) {
			have.missing = append(have.missing, lacking...)
		}
		if lacking != nil {
			continue
		}
		if w.maxAge > 0 {
			// The backup of an interrupted run must not be made twice.
			if err := w.client.AwaitOwn(ctx, node, "vzdump", w.limit()); err != nil {
				return err
			} else if have.files[node], err = w.client.Files(ctx, node, w.storage, "backup"); err != nil {
				return err
			}
		}
		if err := w.observeRetention(ctx, node, have); err != nil {
			return err
		}
	}
	return nil
}

// observeStored reads a shared storage on one node only.
func (w *Wish) observeStored(ctx context.Context, have *snapshot) error {
	for _, node := range w.asked(have.nodes) {
		storages, err := w.client.StoragesFor(ctx, node, "backup")
		if err != nil {
			return err
		} else if lacking := storages.Lacking(w.storage); lacking != nil {
			if len(have.files) == 0 {
				have.missing = lacking
			}
			continue
		}
		have.missing = nil
		if have.files[node], err = w.client.Files(ctx, node, w.storage, "backup"); err != nil || !storages.IsLocal(w.storage) {
			return err
		}
	}
	return nil
}

// observeDenials checks the privileges in advance. The server only checks a guest's privilege inside the task, and hides
// backups from a user who lacks it.
func (w *Wish) observeDenials(ctx context.Context, have *snapshot) error {
	needs := map[string][]string{"/storage/" + w.storage: {"Datastore.AllocateSpace"}}
	if w.retention != "" && !w.removes() {
		needs["/storage/"+w.storage] = []string{"Datastore.AllocateSpace", "Datastore.Allocate"}
	}
	if fleecing, _ := property.Fleecing().Parse(w.fleecing); fleecing["storage"] != "" && fleecing["storage"] != w.storage && !w.removes() {
		needs["/storage/"+fleecing["storage"]] = []string{"Datastore.AllocateSpace"}
	}
	if (w.bandwidth != 0 || w.tweaks != "") && !w.removes() {
		needs["/"] = []string{"Sys.Modify"}
	}
	for _, guest := range have.guests {
		if w.node == "" || cmp.Or(guest.Node, w.node) == w.node {
			needs[proxmox.GuestACL(guest.ID)] = []string{"VM.Backup"}
		}
	}
	for _, id := range w.ids {
		if w.removes() {
			needs[proxmox.GuestACL(id)] = []string{"VM.Backup"}
		}
	}
	paths := slices.Sorted(maps.Keys(needs))
	denials := make([][]error, len(paths))
	failures := proxmox.Each(len(paths), func(i int) (err error) {
		denials[i], err = w.client.Denials(ctx, paths[i], "this", needs[paths[i]]...)
		return err
	})
	for i, path := range paths {
		if at := slices.IndexFunc(have.guests, func(g *proxmox.Guest) bool { return proxmox.GuestACL(g.ID) == path }); at >= 0 && denials[i] != nil && w.mode == "all" {
			have.guests = slices.Delete(have.guests, at, at+1)
		} else {
			have.denials = append(have.denials, denials[i]...)
		}
	}
	if w.mode == "all" && len(have.guests) == 0 && slices.ContainsFunc(denials, func(d []error) bool { return d != nil }) {
		have.denials = slices.Concat(denials...)
	}
	return cmp.Or(failures...)
}

package pool

import (
	"cmp"
	"context"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type snapshot struct {
	handle                                golibvirt.StoragePool
	exists, active, persistent, autostart bool
	// stored and live are read only for a task that needs them. Live is nil unless the pool is active.
	stored, live *etree.Element

	// upcoming is what live would be if the stopped pool were started as it is. noFolder means that this would fail.
	upcoming *etree.Element
	noFolder bool

	// The rest is read only for a task that is about to take something away.
	usage   *storage.Usage
	listing storage.Listing
	// obstacles would keep libvirt from removing the pool's folder.
	obstacles []error
	// blank means that the devices of a new pool were seen to hold nothing.
	blank bool
	// host is only read for a fleet.
	host string
}

func (s snapshot) state() string {
	switch {
	case s.active:
		return active
	case s.exists:
		return inactive
	}
	return absent
}

// current is the pool as it runs, or else as it is stored.
func (s snapshot) current() *storage.Pool {
	return &storage.Pool{StoragePool: s.handle, Active: s.active, Definition: cmp.Or(s.live, s.stored)}
}

func (p *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if err := p.resolveName(ctx); err != nil {
		return have, err
	}
	have, err = p.readState(ctx)
	if err == nil && have.exists && (p.definition != nil || p.takesAway(have) || p.starts(have) || p.goal == Build) {
		err = p.client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			handle := have.handle
			if have.stored, err = readXML(rpc, handle, golibvirt.StorageXMLInactive); err == nil && have.active {
				have.live, err = readXML(rpc, handle, 0)
			}
			return err
		})
	}
	if libvirt.IsNotFound(err) {
		have = snapshot{}
	} else if err != nil {
		return have, err
	}
	if have.host, err = p.client.Host(ctx, p.run); err != nil {
		return have, err
	}
	if p.definition != nil {
		if p.definition, err = xmldef.Unmask(p.definition, have.stored); err != nil {
			return have, err
		}
		if err := xmldef.CheckEncoding(p.definition, have.stored); err != nil {
			return have, err
		}
	}
	if err := p.keepSpaces(ctx, &have); err != nil {
		return have, err
	}
	if p.starts(have) && kindOf(have.stored) == "dir" {
		if err := p.readFolder(ctx, &have); err != nil {
			return have, err
		}
	}
	return have, p.readStakes(ctx, &have)
}

func (p *Wish) readState(ctx context.Context) (snapshot, error) {
	if module.InPreview(ctx) {
		all, err := p.client.Pools(ctx)
		listed, exists := all[p.Name]
		return snapshot{handle: listed.Handle, exists: exists, active: listed.Active, persistent: listed.Persistent, autostart: listed.Autostart}, err
	}
	return libvirt.Get(ctx, p.client, func(rpc *libvirt.RPC) (snapshot, error) {
		handle, err := rpc.StoragePoolLookupByName(p.Name)
		if err != nil {
			return snapshot{}, err
		}
		return readFlags(rpc, handle)
	})
}

func (p *Wish) starts(have snapshot) bool { return have.exists && !have.active && p.goal == active }

// readFolder predicts the live definition after a start, at which libvirt takes the permissions from the folder.
func (p *Wish) readFolder(ctx context.Context, have *snapshot) error {
	permissions, missing, err := storage.FolderAsFound(ctx, p.client, have.current().Folder())
	if have.noFolder = missing; permissions != nil {
		have.upcoming = have.stored.Copy()
		target := xmldef.Ensure(have.upcoming, "target")
		target.RemoveChild(xmldef.Ensure(target, "permissions"))
		target.AddChild(permissions.Copy())
	}
	return err
}

func (p *Wish) takesAway(have snapshot) bool {
	return have.exists && (p.removes() || p.goal == inactive && have.active)
}

// readStakes reads the volumes and their users, if the task may harm them.
func (p *Wish) readStakes(ctx context.Context, have *snapshot) (err error) {
	restarts := p.goal == active && have.active && p.definition != nil && len(p.differences(*have, have.live)) > 0
	if restarts || have.exists && p.deletes() {
		if have.listing, err = storage.Look(ctx, p.client, have.current()); err != nil {
			return err
		}
	}
	if have.exists && p.deletes() && kindOf(have.stored) == "dir" {
		if have.obstacles, err = p.findObstacles(ctx, *have); err != nil {
			return err
		}
	}
	formats := p.formatted(*have) != nil
	if formats && !have.exists {
		have.blank = p.client.Local() && allBlank(devicesOf(p.definition))
	}
	if formats || p.takesAway(*have) || p.moves(*have) || restarts && len(have.listing.Volumes) == 0 {
		have.usage, err = storage.Survey(ctx, p.client)
	}
	return err
}

func readFlags(rpc *libvirt.RPC, handle golibvirt.StoragePool) (snapshot, error) {
	have := snapshot{handle: handle, exists: true}
	for _, flag := range []struct {
		into *bool
		read func(golibvirt.StoragePool) (int32, error)
	}{{&have.active, rpc.StoragePoolIsActive}, {&have.persistent, rpc.StoragePoolIsPersistent}, {&have.autostart, rpc.StoragePoolGetAutostart}} {
		value, err := flag.read(handle)
		if err != nil {
			return have, err
		}
		*flag.into = value != 0
	}
	return have, nil
}

func readXML(rpc *libvirt.RPC, handle golibvirt.StoragePool, flags golibvirt.StorageXMLFlags) (*etree.Element, error) {
	text, err := rpc.StoragePoolGetXMLDesc(handle, flags)
	if err != nil {
		return nil, err
	}
	return xmldef.ParseDump(text, "pool")
}

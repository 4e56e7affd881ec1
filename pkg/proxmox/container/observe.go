package container

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// snapshot is the container, and as much of the cluster as the task needs.
type snapshot struct {
	// guest is nil if the container is missing.
	guest    *proxmox.Guest
	nodes    proxmox.Nodes
	storages proxmox.Storages
	pools    []proxmox.Pool
	// namesakes are the other containers that have the name which the task gives beside an id.
	namesakes []string

	// nextID is the id that a new container would get, source what it would be copied from, and image the file that it would be made from.
	nextID    int
	source    *proxmox.Guest
	image     string
	lacksPool bool
	// unlinkable means that the source is a template on a storage without linked clones, such as a folder.
	unlinkable bool
	// denials are the privileges that a creation is known to lack. They are only read before an overwrite.
	denials []error

	// The rest is only read for a step that destroys or converts something.
	snapshots []*proxmox.Snapshot
	sharing   proxmox.Sharing
	removal   proxmox.Removal
}

func (c *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	have.guest, err = c.find(ctx)
	if have.guest == nil && c.creates() && (err == nil || proxmox.IsUnseen(err)) {
		err = c.observeMissing(ctx, &have)
	}
	guest := have.guest
	switch {
	case err != nil || guest == nil:
	case c.Absent():
		if c.force || c.whole || !guest.IsUp() {
			have.removal, err = c.client.ReadRemoval(ctx, guest, c.purge, c.destroyUnreferenced)
		}
	case c.replaces():
		if have.removal, err = c.client.ReadRemoval(ctx, guest, false, false); err == nil {
			err = c.observeSite(ctx, &have)
		}
		if err == nil {
			err = c.observeDenials(ctx, &have)
		}
	default:
		if err = c.observeUpdate(ctx, &have); err == nil && c.state == "template" && guest.State != proxmox.Template {
			err = c.observeUsers(ctx, &have, guest.OwnVolumes())
		}
	}
	return have, err
}

// replaces tells whether the task still has to replace an existing container with a new one.
func (c *Wish) replaces() bool { return c.overwrites() && c.made == 0 }

func (c *Wish) find(ctx context.Context) (*proxmox.Guest, error) {
	return c.client.Inspect(ctx, proxmox.ContainerSelector(cmp.Or(c.made, c.vmid), c.hostname))
}

// observeMissing looks a second time, since the container of an interrupted run may have been about to appear.
func (c *Wish) observeMissing(ctx context.Context, have *snapshot) (err error) {
	if err := c.observeSite(ctx, have); err != nil {
		return err
	}
	if have.source != nil {
		err = c.client.AwaitUnseen(ctx, have.source.Node, have.source.ID, c.vmid)
	} else if c.clone == 0 && have.nodes[c.node] {
		err = c.client.AwaitUnseen(ctx, c.node, 0, c.vmid)
	}
	if err == nil {
		have.guest, err = c.find(ctx)
	}
	return err
}

// home is the node of a new container.
func (c *Wish) home(have *snapshot) string {
	if c.node == "" && have.source != nil {
		return have.source.Node
	}
	return c.node
}

// observeSite reads what a new container depends on.
func (c *Wish) observeSite(ctx context.Context, have *snapshot) (err error) {
	if have.nodes, err = c.client.Nodes(ctx); err != nil {
		return err
	} else if err := c.observeSource(ctx, have); err != nil {
		return err
	}
	if have.guest != nil {
		have.nextID = have.guest.ID
	} else if have.nextID, err = c.client.ForeseeID(ctx, c.vmid, &c.reserved); err != nil {
		return err
	}
	if c.pool != "" {
		pool, err := c.client.Pool(ctx, c.pool)
		if have.lacksPool = pool == nil && err == nil; err != nil && !proxmox.Denied.In(err) {
			return err
		}
	}
	home := c.home(have)
	if !have.nodes[home] {
		return nil
	} else if have.storages, err = c.client.StoragesFor(ctx, home, "rootdir"); err != nil || c.ostemplate == "" {
		return err
	}
	return c.observeImage(ctx, have)
}

func (c *Wish) observeSource(ctx context.Context, have *snapshot) (err error) {
	if c.clone == 0 {
		return nil
	} else if have.source, err = c.client.Inspect(ctx, c.source()); err != nil {
		return fmt.Errorf("source of the clone: %w", err)
	}
	// The server cannot be asked about a template that a fleet has yet to make.
	if have.source == nil || c.cloneType == "full" || !strings.HasPrefix(property.VolumeName(mount(have.source.Config["rootfs"])["file"]), "base") {
		return nil
	}
	var answer struct{ HasFeature proxmox.Text }
	err = c.client.Get(ctx, have.source.Path("/feature?feature=clone"), &answer)
	have.unlinkable = answer.HasFeature == "0"
	return err
}

func (c *Wish) observeImage(ctx context.Context, have *snapshot) error {
	// Root may give a path of the node, which no call can look at.
	if path.IsAbs(c.ostemplate) {
		have.image = c.ostemplate
		return nil
	}
	storage, _, _ := strings.Cut(c.ostemplate, ":")
	storages, err := c.client.StoragesFor(ctx, c.node, "vztmpl")
	if err != nil || len(storages.Lacking(storage)) > 0 {
		return err
	}
	files, err := c.client.Files(ctx, c.node, storage, "vztmpl")
	if file := proxmox.FindFile(files, c.ostemplate); file != nil {
		have.image = file.VolID
	}
	return err
}

func (c *Wish) observeUpdate(ctx context.Context, have *snapshot) error {
	guest := have.guest
	d, err := c.compare(guest)
	if err != nil || !c.mayConfigure(guest) {
		return err
	}
	for key := range d.grow {
		err = cmp.Or(err, c.client.RefreshSize(ctx, guest, key))
	}
	if err == nil && c.finishes(guest) {
		err = c.observeSource(ctx, have)
	}
	if err == nil && c.renames(guest) {
		have.namesakes, err = c.client.Namesakes(ctx, c.selector)
	}
	if err == nil && c.pool != "" && c.pool != guest.Pool {
		have.pools, err = c.client.Pools(ctx)
	}
	if err == nil && len(d.storages()) > 0 {
		have.storages, err = c.client.StoragesFor(ctx, guest.Node, "rootdir")
	}
	if volumes := d.destroyed(guest.Place); err == nil && len(volumes) > 0 {
		err = c.observeUsers(ctx, have, volumes)
	}
	return err
}

// observeUsers reads the snapshots and the other guests, which may depend on some volumes.
func (c *Wish) observeUsers(ctx context.Context, have *snapshot, volumes []string) (err error) {
	if have.snapshots, err = c.client.SnapshotsInFull(ctx, have.guest.Place); err == nil {
		have.sharing, err = c.client.Sharing(ctx, have.guest.Place, volumes...)
	}
	return err
}

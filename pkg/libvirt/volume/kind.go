package volume

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the volumes a section of fleets and exports.
func Kind() module.Kind[*libvirt.Client] {
	return module.Kind[*libvirt.Client]{
		Section: "volumes", Module: "virt_volume", HoldsData: true, List: list,
		Doc: "An entry without C(state) is V(present). A fleet can only mark a volume that is a file on the host that runs the module.",
		New: func() module.Entry[*libvirt.Client] { return new(Wish) },
	}
}

func list(ctx context.Context, client *libvirt.Client, run *module.Run) (all []module.Found, err error) {
	pools, err := client.Pools(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if listed := pools[name]; !listed.Active || !listed.Persistent {
			continue
		}
		found, err := listPool(ctx, client, run, name)
		if err != nil {
			return nil, fmt.Errorf("pool %q: %w", name, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func listPool(ctx context.Context, client *libvirt.Client, run *module.Run, name string) (all []module.Found, err error) {
	pool, err := storage.FindPool(ctx, client, name)
	if pool == nil || slices.Contains([]string{"iscsi", "iscsi-direct", "scsi", "mpath"}, pool.Type()) {
		return nil, err // No task makes a LUN.
	}
	listing, err := storage.Look(ctx, client, pool)
	slices.SortFunc(listing.Volumes, func(a, b *storage.Volume) int { return strings.Compare(a.Name, b.Name) })
	unfinished := map[string]bool{}
	for _, each := range listing.Volumes {
		if marked, isMarker := strings.CutSuffix(each.Name, storage.MarkerSuffix); isMarker {
			unfinished[marked], unfinished[each.Name] = true, true
			run.Warn(fmt.Sprintf("volume %q in pool %q is left out, since it is unfinished", marked, name))
		}
	}
	for _, each := range listing.Volumes {
		if !unfinished[each.Name] && each.Type != "dir" {
			all = append(all, module.Found{
				Ref: libvirt.VolumeRef(name, each.Name), Name: each.Name, Qualifier: name,
				Export: func(ctx context.Context) (module.Data, error) { return export(ctx, client, run, each) },
			})
		}
	}
	return all, err
}

func export(ctx context.Context, client *libvirt.Client, run *module.Run, found *storage.Volume) (module.Data, error) {
	entry := module.Data{"pool": found.Pool}
	if config, err := exportSeed(ctx, client, run, found); config != nil || err != nil {
		return entry.Put("cloudinit_config", config), err
	}
	number, unit := xmldef.RoundSize(found.Capacity)
	if isImage(found.Format) {
		entry["format"] = found.Format
	} else if formatByName(found.Name) != "" {
		entry["format"] = "raw"
	}
	backed := found.Backing != ""
	if path.IsAbs(found.Backing) {
		lacks, err := storage.Lacks(ctx, client, storage.Source{Path: found.Backing})
		if err != nil {
			return nil, err
		} else if backed = !lacks; lacks {
			run.Warn(fmt.Sprintf("volume %q in pool %q stands without its backing image %s, which is missing", found.Name, found.Pool, found.Backing))
		}
	}
	definition := etree.NewElement("volume")
	switch {
	case found.Capacity == 0:
		setCapacity(definition, 0)
		return entry.Put("xml", xmldef.Pretty(definition)), nil
	case !backed:
	case path.Dir(found.Backing) == path.Dir(found.Path):
		entry["backing_volume"] = path.Base(found.Backing)
	default:
		xmldef.Ensure(definition, "backingStore", "path").SetText(found.Backing)
		setFormat(definition, "backingStore", cmp.Or(found.BackingFormat, "raw"))
		entry["xml"] = xmldef.Pretty(definition)
	}
	return entry.Put("capacity", number+strings.TrimSuffix(unit, "iB")), nil
}

// exportSeed gives nil for anything but a seed disk that a task could make again.
func exportSeed(ctx context.Context, client *libvirt.Client, run *module.Run, found *storage.Volume) (map[string]string, error) {
	if found.Format != "iso" || found.Capacity > seed.MaxSize {
		return nil, nil
	}
	var image bytes.Buffer
	if err := storage.Download(ctx, client, found, &image, seed.MaxSize); err != nil {
		return nil, err
	}
	files, _ := seed.Read(image.Bytes()) // Any other disk has no files.
	config := files.Config()
	for key := range config {
		if !run.Reveals() {
			config[key] = module.Hidden
		}
	}
	return config, nil
}

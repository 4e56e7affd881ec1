package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func volumeModule() module.Module {
	return module.Module{Name: "virt_volume", Group: libvirt.Group, Replaces: "community.libvirt.virt_volume", Doc: volumeDoc, New: func() module.Task { return &volumeTask{} }}
}

const (
	commandCreate = "create"
	commandDelete = "delete"
	commandWipe   = "wipe"
	commandSeed   = "create_cidata_cdrom"
	commandList   = "list_volumes"
	commandGetXML = "get_xml"
)

type volumeTask struct {
	libvirt.Connection
	wish    volume.Wish
	command string
}

func (t *volumeTask) Spec() argspec.Spec {
	either := [][]string{{"state", "command"}}
	spec := argspec.Join(argspec.Spec{MutuallyExclusive: either, RequiredOneOf: either}, t.wish.Spec(), t.Connection.Spec())
	return withCommand(spec, argspec.Option{Name: "command", Into: &t.command, Choices: []any{commandCreate, commandDelete, commandWipe, commandList, commandGetXML, commandSeed},
		Doc: "V(create) and V(delete) do what the states V(present) and V(absent) do, and V(create_cidata_cdrom) is V(present) with " +
			"O(cloudinit_config).\n\n" +
			"V(wipe) overwrites the volume's data, every time it runs. V(list_volumes) and V(get_xml) only read."})
}

func (t *volumeTask) Run(ctx context.Context, run *module.Run) error {
	t.wish.Operation = map[string]volume.Operation{
		commandCreate: volume.Create, commandDelete: volume.Delete, commandWipe: volume.Wipe,
		commandSeed: volume.WriteSeed, commandList: volume.LookAtPool, commandGetXML: volume.Look,
	}[t.command]
	if err := t.wish.Check(run); err != nil {
		return err
	}
	t.command = cmp.Or(t.command, map[volume.Operation]string{volume.Create: commandCreate, volume.Delete: commandDelete}[t.wish.Operation])
	if t.wish.MakesEmptySeed() {
		run.Warn(volume.EmptySeedWarning)
		run.Set(module.Data{t.command: module.Data{"Error": "No CIDATA to create"}})
		return nil
	}
	return use(ctx, &t.Connection, t.wish.String(), func(client *libvirt.Client) error {
		if err := t.wish.On(client).Converge(ctx); err != nil {
			return err
		} else if t.command != commandList {
			run.Set(module.Data{t.command: t.answer(t.wish.Outcome)})
			return nil
		}
		entries, err := listVolumes(ctx, client, t.wish.Outcome.Pool)
		run.Set(module.Data{t.command: entries})
		return about(t.wish.String(), err)
	})
}

// answer is what the Python module returns under the command's name.
func (t *volumeTask) answer(outcome volume.Outcome) any {
	name := t.wish.Name
	notFound := fmt.Sprintf("Storage volume not found: no storage vol with matching name '%s'", name)
	switch creates := t.command == commandCreate || t.command == commandSeed; {
	case creates && outcome.Now == nil:
		// Check mode cannot know more, and later tasks may still refer to the keys.
		return module.Data{"name": name, "path": module.Unknown, "key": module.Unknown, "XMLDesc": module.Unknown}
	case creates:
		entry := describeVolume(outcome.Now)
		entry["capacity"] = outcome.Capacity
		return entry
	case t.command == commandGetXML && outcome.Now == nil:
		return module.Data{"Error": "libvirt.VIR_ERR_NO_STORAGE_VOL: " + notFound}
	case t.command == commandGetXML:
		return outcome.Now.XML
	case outcome.Before == nil:
		return notFound
	case t.command == commandWipe:
		return "Wiped " + name
	}
	return "Deleted " + name
}

func describeVolume(v *storage.Volume) module.Data {
	return module.Data{"name": v.Name, "path": v.Path, "key": v.Key, "XMLDesc": v.XML, "capacity": v.Capacity}
}

func listVolumes(ctx context.Context, client *libvirt.Client, pool *golibvirt.StoragePool) ([]module.Data, error) {
	entries := []module.Data{}
	if pool == nil {
		return entries, nil
	}
	err := client.Read(ctx, func(rpc *libvirt.RPC) error {
		volumes, err := storage.List(rpc, *pool)
		if err != nil {
			return err
		}
		slices.SortFunc(volumes, func(a, b *storage.Volume) int { return strings.Compare(a.Name, b.Name) })
		for _, each := range volumes {
			kind, capacity, allocation, err := rpc.StorageVolGetInfo(each.StorageVol)
			if libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
				continue
			} else if err != nil {
				return err
			}
			entry := describeVolume(each)
			entry["type"], entry["allocation"], entry["info"] = each.Type, allocation, []any{kind, capacity, allocation}
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}

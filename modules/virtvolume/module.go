// Package virtvolume is virt_volume.
package virtvolume

import (
	"cmp"
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Module returns the module.
func Module() module.Module {
	return module.Module{
		Name: "virt_volume", Group: libvirt.Group, Replaces: "community.libvirt.virt_volume",
		Doc: doc, New: func() module.Task { return &task{} },
	}
}

const (
	commandCreate = "create"
	commandDelete = "delete"
	commandWipe   = "wipe"
	commandSeed   = "create_cidata_cdrom"
	commandList   = "list_volumes"
	commandGetXML = "get_xml"
)

type task struct {
	libvirt.Connection
	name, pool, state, command string
	xml                        *string
	capacity                   *int64
	format                     string
	cloneSource, backingVolume string
	upload                     string
	cloudInit                  map[string]any
	wipe, force                bool
}

func (t *task) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &t.name, Aliases: []string{"volume"}, Selects: "give the volume's name",
				Doc: "The volume's name. When creating, a name in O(xml) comes first. When deleting or wiping, the two must agree."},
			{Name: "pool", Into: &t.pool, Required: true, Selects: "give the pool's name", Doc: "The pool that holds the volume. It must be active."},
			{Name: "state", Into: &t.state, Choices: []any{"present", "absent"},
				Doc: "V(present) creates the volume, or grows it to the capacity given. V(absent) deletes it."},
			{Name: "command", Into: &t.command, Choices: []any{commandCreate, commandDelete, commandWipe, commandList, commandGetXML, commandSeed},
				Doc: "V(create) and V(delete) are the two states, and V(create_cidata_cdrom) is V(present) with O(cloudinit_config).\n\n" +
					"V(wipe) overwrites the volume's data, every time it runs. V(list_volumes) and V(get_xml) only read."},
			{Name: "xml", Into: &t.xml, Doc: "The text of a C(<volume>) definition. Of an existing volume, only the capacity is changed."},
			{Name: "capacity", Into: &t.capacity, Type: argspec.Bytes,
				Doc: "The least size that the guest sees, such as V(20G). It overrides the one in O(xml). A number under 1 MiB needs a unit."},
			{Name: "format", Into: &t.format, Doc: "The format of a new volume, such as V(qcow2) or V(raw). It overrides the one in O(xml).\n\n" +
				"By default V(qcow2) with O(backing_volume), the source's for a clone without O(xml), and otherwise the pool's choice. " +
				"A volume with a name such as V(web.qcow2) is made raw only if this says V(raw)."},
			{Name: "clone_source", Into: &t.cloneSource, Doc: "A volume of the same pool to copy a new volume from."},
			{Name: "backing_volume", Into: &t.backingVolume, Doc: "A volume of the same pool that a new volume is an overlay of."},
			{Name: "upload", Into: &t.upload, Type: argspec.Path,
				Doc: "A file, on the host that runs the module, to fill a new volume with. It is not converted.\n\n" +
					"A compressed file, an archive or a web page is refused unless O(format) is V(raw)."},
			{Name: "cloudinit_config", Into: &t.cloudInit,
				Doc: "Makes the volume a seed disk for cloud-init, from the keys C(USERDATA), C(METADATA) and C(NETWORK_CONFIG). " +
					"A dictionary is written as YAML, and text as it is. The disk is replaced only when its content differs."},
			{Name: "wipe", Into: &t.wipe, Default: false, Doc: "Overwrites the volume's data before deleting it."},
			{Name: "force", Into: &t.force, Default: false,
				Doc: "Goes ahead although a guest or another volume uses the volume, or a running guest writes to its source. " +
					"The users are not stopped, changed or deleted."},
		},
		MutuallyExclusive: [][]string{{"state", "command"}, {"clone_source", "backing_volume", "upload"},
			{"cloudinit_config", "upload"}, {"cloudinit_config", "backing_volume"}},
		RequiredOneOf: [][]string{{"state", "command"}},
	}, t.Connection.Spec())
}

// Conceal hides all of cloudinit_config, since any text in it can hold a password or a key.
func (t *task) Conceal(args map[string]any) map[string]any {
	const option = "cloudinit_config"
	shown := t.Connection.Conceal(args)
	if shown[option] != nil {
		shown[option] = module.Hidden
	}
	return shown
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	command := cmp.Or(t.command, map[string]string{"present": commandCreate, "absent": commandDelete}[t.state])
	wanted, err := t.wish(command, run)
	if err != nil {
		return err
	}
	if wanted.isSeed && wanted.seed == nil {
		run.Warn("cloudinit_config has none of USERDATA, METADATA and NETWORK_CONFIG, so no seed disk is made")
		run.Set(module.Data{command: module.Data{"Error": "No CIDATA to create"}})
		return nil
	}
	if wanted.client, err = t.Connect(ctx); err != nil {
		return fmt.Errorf("%s: %w", wanted, err)
	}
	defer wanted.client.Close()
	return module.Converge(ctx, run, wanted)
}

package pool

import (
	"slices"
	"strconv"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Facts reads what the old command info tells of a pool.
func Facts(rpc *libvirt.RPC, handle golibvirt.StoragePool) (module.Data, error) {
	have, err := readFlags(rpc, handle)
	if err != nil {
		return nil, err
	}
	root, err := readXML(rpc, handle, 0)
	if err != nil {
		return nil, err
	}
	status, total, used, available, err := rpc.StoragePoolGetInfo(handle)
	if err != nil {
		return nil, err
	}
	yesNo, statuses := map[bool]string{true: "yes", false: "no"}, []string{inactive, "building", "running", "degraded", "inaccessible", "unknown"}
	entry := module.Data{
		"status": statuses[min(int(status), len(statuses)-1)], "state": have.state(), "autostart": yesNo[have.autostart], "persistent": yesNo[have.persistent],
		"size_total": strconv.FormatUint(total, 10), "size_used": strconv.FormatUint(used, 10), "size_available": strconv.FormatUint(available, 10),
		"volume_count": -1,
	}
	addDefinition(entry, root)
	if !have.active {
		return entry, nil
	}
	volumes, _, err := rpc.StoragePoolListAllVolumes(handle, 1, 0)
	if libvirt.HasCode(err, golibvirt.ErrOperationInvalid) {
		return entry, nil // the pool has stopped meanwhile
	}
	names := []string{}
	for _, volume := range volumes {
		names = append(names, volume.Name)
	}
	slices.Sort(names)
	entry["volume_count"], entry["volumes"] = len(names), names
	return entry, err
}

func addDefinition(entry module.Data, root *etree.Element) {
	for key, value := range map[string]string{
		"type": kindOf(root), "uuid": xmldef.Text(root, "uuid"), "path": xmldef.Text(root, "target/path"), "host": xmldef.Attr(root, "source/host", "name"),
		"source_path": xmldef.Attr(root, "source/dir", "path"), "format": xmldef.Attr(root, "source/format", "type"),
	} {
		if value != "" {
			entry[key] = value
		}
	}
	if devices := devicesOf(root); devices != nil {
		entry["devices"] = devices
	}
}

package virtpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// answer runs the commands that change nothing.
func (p *pool) answer(ctx context.Context, run *module.Run) error {
	if p.concernsAll() {
		if err := p.client.Read(ctx, func(rpc *libvirt.RPC) error { return p.answerForAll(rpc, run) }); err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		return nil
	}
	return module.Converge(ctx, run, question{p})
}

// question is a command about one pool. It has a plan only so that check mode forgives a missing pool.
type question struct{ *pool }

func (question) Locks() []string { return nil }

func (q question) Plan(have snapshot) (plan module.Plan, err error) {
	plan.OnlyReads = true
	if !have.exists {
		plan.Missing = append(plan.Missing, errors.New("it does not exist; give a state and xml to define it"))
	} else if q.command == "refresh" && !have.active {
		plan.Missing = append(plan.Missing, errors.New("it is not active; start it first"))
	}
	return plan, nil
}

func (q question) Report(ctx context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	have := outcome.Now
	switch {
	case q.command == "status" && have.active:
		return module.Data{"status": active}, nil
	case q.command == "status":
		return module.Data{"status": inactive}, nil
	case outcome.Simulated:
		return nil, nil
	case q.command == "refresh":
		if !module.MayRefresh(ctx) {
			return module.Data{"refresh": 0}, nil
		}
		return module.Data{"refresh": 0}, storage.Refresh(ctx, q.client, have.current())
	}
	text, err := libvirt.Get(ctx, q.client, func(rpc *libvirt.RPC) (string, error) { return rpc.StoragePoolGetXMLDesc(have.handle, 0) })
	return module.Data{"get_xml": xmldef.Shown(q.run, text)}, err
}

func (p *pool) answerForAll(rpc *libvirt.RPC, run *module.Run) error {
	filter, known := map[string]golibvirt.ConnectListAllStoragePoolsFlags{
		"": 0, active: golibvirt.ConnectListStoragePoolsActive, inactive: golibvirt.ConnectListStoragePoolsInactive,
	}[p.state]
	handles, _, err := rpc.ConnectListAllStoragePools(1, filter)
	if err != nil {
		return err
	}
	if handles = slices.DeleteFunc(handles, storage.IsProbe); !known {
		handles = nil
	}
	slices.SortFunc(handles, func(a, b golibvirt.StoragePool) int { return strings.Compare(a.Name, b.Name) })
	names, entries := []string{}, module.Data{}
	for _, handle := range handles {
		if names = append(names, handle.Name); p.command == "list_pools" {
			continue
		}
		entry, err := facts(rpc, handle)
		if err == nil {
			entries[handle.Name] = entry
		} else if !libvirt.IsNotFound(err) {
			return err
		}
	}
	run.Set(map[string]module.Data{
		"list_pools": {"list_pools": names}, "info": {"pools": entries}, "facts": {"ansible_facts": module.Data{"ansible_libvirt_pools": entries}},
	}[p.command])
	return nil
}

func facts(rpc *libvirt.RPC, handle golibvirt.StoragePool) (module.Data, error) {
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
		return entry, nil // stopped since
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
		"type": kindOf(root), "uuid": storage.Text(root, "uuid"), "path": storage.Text(root, "target/path"), "host": storage.Attr(root, "source/host", "name"),
		"source_path": storage.Attr(root, "source/dir", "path"), "format": storage.Attr(root, "source/format", "type"),
	} {
		if value != "" {
			entry[key] = value
		}
	}
	if devices := devicesOf(root); devices != nil {
		entry["devices"] = devices
	}
}

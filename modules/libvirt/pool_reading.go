package libvirt

import (
	"context"
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/pool"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// poolQuestion is a command that reads one pool. It has a plan only so that check mode tolerates a missing pool.
type poolQuestion struct {
	*poolTask
	client *libvirt.Client
	run    *module.Run
}

func (q poolQuestion) String() string { return q.wish.String() }
func (poolQuestion) Locks() []string  { return nil }

func (q poolQuestion) Observe(ctx context.Context) (*storage.Pool, error) {
	return storage.FindPool(ctx, q.client, q.wish.Name)
}

func (q poolQuestion) Plan(found *storage.Pool) (plan module.Plan, err error) {
	plan.OnlyReads = true
	if found == nil {
		plan.Missing = append(plan.Missing, errors.New("it does not exist; give a state and xml to define it"))
	} else if q.command == "refresh" && !found.Active {
		plan.Missing = append(plan.Missing, errors.New("it is not active; start it first"))
	}
	return plan, nil
}

func (q poolQuestion) Report(ctx context.Context, outcome module.Outcome[*storage.Pool]) (module.Data, error) {
	found := outcome.Now
	switch {
	case q.command == "status" && found != nil && found.Active:
		return module.Data{"status": "active"}, nil
	case q.command == "status":
		return module.Data{"status": "inactive"}, nil
	case outcome.Simulated:
		return nil, nil
	case q.command == "refresh":
		if !module.MayRefresh(ctx) {
			return module.Data{"refresh": 0}, nil
		}
		return module.Data{"refresh": 0}, storage.Refresh(ctx, q.client, found)
	}
	text, err := libvirt.Get(ctx, q.client, func(rpc *libvirt.RPC) (string, error) { return rpc.StoragePoolGetXMLDesc(found.StoragePool, 0) })
	return module.Data{"get_xml": xmldef.Shown(q.run, text)}, err
}

func (t *poolTask) answerForAll(rpc *libvirt.RPC, run *module.Run) error {
	filter, known := map[string]golibvirt.ConnectListAllStoragePoolsFlags{
		"": 0, "active": golibvirt.ConnectListStoragePoolsActive, "inactive": golibvirt.ConnectListStoragePoolsInactive,
	}[t.wish.State]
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
		if names = append(names, handle.Name); t.command == "list_pools" {
			continue
		}
		entry, err := pool.Facts(rpc, handle)
		if err == nil {
			entries[handle.Name] = entry
		} else if !libvirt.IsNotFound(err) {
			return err
		}
	}
	run.Set(map[string]module.Data{
		"list_pools": {"list_pools": names}, "info": {"pools": entries}, "facts": {"ansible_facts": module.Data{"ansible_libvirt_pools": entries}},
	}[t.command])
	return nil
}

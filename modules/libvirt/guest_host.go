package libvirt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guest"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (t *guestTask) answerForHost(rpc *libvirt.RPC, run *module.Run) (err error) {
	data := module.Data{}
	switch t.command {
	case "freemem":
		data["freemem"], err = rpc.NodeGetFreeMemory()
	case "virttype":
		data["virttype"], err = rpc.ConnectGetType()
	case "nodeinfo":
		data, err = nodeInfo(rpc)
	default:
		data, err = t.readGuests(rpc)
	}
	if err == nil {
		run.Set(data)
	}
	return err
}

func nodeInfo(rpc *libvirt.RPC) (module.Data, error) {
	letters, kib, cpus, mhz, nodes, sockets, cores, threads, err := rpc.NodeGetInfo()
	var model []byte
	for _, letter := range letters {
		model = append(model, byte(letter)) //nolint:gosec // C characters
	}
	name, _, _ := strings.Cut(string(model), "\x00")
	data := module.Data{"cpumodel": name, "phymemory": strconv.FormatUint(kib/1024, 10)}
	for key, count := range map[string]int32{"cpus": cpus, "cpumhz": mhz, "numanodes": nodes, "sockets": sockets, "cpucores": cores, "cputhreads": threads} {
		data[key] = fmt.Sprint(count)
	}
	return data, err
}

// readGuests answers list_vms and info.
func (t *guestTask) readGuests(rpc *libvirt.RPC) (module.Data, error) {
	handles, _, err := rpc.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	names, guests := []string{}, module.Data{}
	for _, handle := range handles {
		var entry module.Data
		if t.command == "info" || t.wish.State != "" {
			if entry, err = guest.Info(rpc, handle); libvirt.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		if t.wish.State == "" || entry["state"] == lifecycle.State(t.wish.State) {
			names, guests[handle.Name] = append(names, handle.Name), entry
		}
	}
	if slices.Sort(names); t.command == "list_vms" {
		return module.Data{"list_vms": names}, nil
	}
	data := module.Data{"guests": guests}
	for name, entry := range guests {
		if !isReserved(name) {
			data[name] = entry
		}
	}
	return data, nil
}

// isReserved tells whether a name is a result key with a meaning of its own, which a guest's name must not overwrite.
func isReserved(name string) bool {
	const reserved = "guests actions changed failed skipped unreachable msg rc diff warnings deprecations exception invocation results add_host add_group"
	return slices.Contains(strings.Fields(reserved), name) || strings.HasPrefix(strings.TrimPrefix(name, "_"), "ansible_")
}

package proxmox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// listed is a row of the cluster's list or of a node's. In the cluster's, Name and Status
// are up to ten seconds old, and missing for a new guest.
type listed struct {
	VMID, Name, Pool         Text
	Node, Type, Status, Lock string
	// HAState is only in the cluster's list, and QMPStatus only in a node's full one.
	HAState, QMPStatus string
}

func (l listed) place() Place { return Place{ID: l.VMID.Int(), Node: l.Node, Type: l.Type} }

// nameless tells whether a guest has no name, or only the one that the server makes up from its id.
func (l listed) nameless() bool {
	return l.Name == "" || l.Name == "VM "+l.VMID || l.Name == "CT"+l.VMID
}

func beingMade(lock string) bool { return lock == "create" || lock == "clone" }

// unsettled is the error of a lookup whose answer may be different in a moment.
type unsettled struct {
	error
	// making is the guest that is being made, if that is the reason.
	making *Place
	// unseen means that the id is taken by a guest that the user may not see.
	unseen bool
}

// IsUnseen tells whether the error means that the id is taken by a guest that the user may not see, or not yet.
func IsUnseen(err error) bool {
	doubt, _ := errors.AsType[unsettled](err)
	return doubt.unseen
}

// guests is the cluster's list. It must not be altered, since a preview shares it.
func (c *Client) guests(ctx context.Context) ([]listed, error) {
	return module.Remember(ctx, "cluster", func() (all []listed, err error) {
		err = c.Get(module.Live(ctx), "/cluster/resources?type=vm", &all)
		return all, err
	})
}

// roll is the cluster's list of guests, with the current names from the nodes.
type roll struct {
	all    []listed
	byName map[string][]listed
	// silent says why some nodes gave no names.
	silent map[string]error
}

func (c *Client) roll(ctx context.Context, kinds Selector) (roll, error) {
	return module.Remember(ctx, fmt.Sprint("roll ", kinds.Containers, kinds.NoVMs), func() (r roll, err error) {
		if r.all, err = c.guests(ctx); err != nil {
			return r, err
		}
		r.all = slices.DeleteFunc(slices.Clone(r.all), func(guest listed) bool { return !kinds.takes(guest.Type) })
		r.silent, err = c.refreshNames(ctx, r.all)
		r.byName = make(map[string][]listed, len(r.all))
		for _, guest := range r.all {
			r.byName[string(guest.Name)] = append(r.byName[string(guest.Name)], guest)
		}
		return r, err
	})
}

// byID indexes the cluster's list.
func (c *Client) byID(ctx context.Context) (map[int]listed, error) {
	return module.Remember(ctx, "ids", func() (map[int]listed, error) {
		all, err := c.guests(ctx)
		rows := make(map[int]listed, len(all))
		for _, guest := range all {
			rows[guest.VMID.Int()] = guest
		}
		return rows, err
	})
}

// find returns nil if there is no such guest.
func (c *Client) find(ctx context.Context, wanted Selector) (*listed, error) {
	if wanted.ID == 0 {
		return c.findByName(ctx, wanted)
	}
	rows, err := c.byID(ctx)
	switch guest, exists := rows[wanted.ID]; {
	case err != nil:
		return nil, err
	case !exists:
	case wanted.takes(guest.Type):
		return &guest, nil
	default:
		return nil, fmt.Errorf("the id %d belongs to a %s, not to a %s; check vmid", wanted.ID, guest.place().noun(), wanted.noun())
	}
	taken, err := c.taken(ctx, wanted.ID)
	if taken {
		err = unsettled{unseen: true, error: fmt.Errorf("the id %d is in use, but %s may not see that guest; grant it VM.Audit on /vms/%[1]d", wanted.ID, c.user)}
	}
	return nil, err
}

func idsOf(guests []listed) (ids []string) {
	for _, guest := range guests {
		ids = append(ids, string(guest.VMID))
	}
	return ids
}

func (c *Client) findByName(ctx context.Context, wanted Selector) (*listed, error) {
	names, err := c.roll(ctx, wanted)
	if err != nil {
		return nil, err
	}
	all, silent, matches := names.all, names.silent, names.byName[wanted.Name]
	if len(matches) == 1 {
		return &matches[0], nil
	} else if len(matches) > 1 {
		ids := slices.Sorted(slices.Values(idsOf(matches)))
		return nil, fmt.Errorf("Multiple VMs with name %s found, provide vmid instead: one of %s", wanted.Name, oneLine(strings.Join(ids, ", "))) //nolint:staticcheck // playbooks match it
	}
	for _, guest := range all {
		switch place := guest.place(); {
		case !guest.nameless():
		case silent[guest.Node] != nil:
			return nil, fmt.Errorf("the name of VM %d on node '%s' cannot be read, so it may be this one (%w); bring the node back, or give the VM's id", place.ID, place.Node, silent[guest.Node])
		case beingMade(guest.Lock) && !c.claimedByOther(ctx, place.ID):
			return nil, unsettled{making: &place, error: fmt.Errorf("VM %d is locked (%s) and has no name yet, so it may be this one", place.ID, guest.Lock)}
		case guest.Status == vanished:
			return nil, unsettled{error: fmt.Errorf("the cluster lists VM %d on node '%s', but that node does not; run the task again", place.ID, place.Node)}
		}
	}
	return nil, nil
}

// vanished is the status of a guest that left its node between two calls.
const vanished = "vanished"

// refreshNames puts the nodes' live names into the cluster's list, with one call for each node
// and type. It returns why some nodes gave none; their guests keep the names last sampled.
func (c *Client) refreshNames(ctx context.Context, all []listed) (silent map[string]error, err error) {
	var nodes Nodes
	// A dead node takes long to fail, and only shows as guests whose status is unknown.
	if slices.ContainsFunc(all, func(guest listed) bool { return guest.Status == "unknown" }) {
		if nodes, err = c.Nodes(ctx); err != nil {
			return nil, err
		}
	}
	rows := map[Place][]int{}
	var lists []Place
	for i, guest := range all {
		list := Place{Node: guest.Node, Type: guest.Type}
		if rows[list] = append(rows[list], i); len(rows[list]) == 1 {
			lists = append(lists, list)
		}
	}
	failures := Each(len(lists), func(i int) error {
		if up, known := nodes[lists[i].Node]; known && !up {
			return errOffline
		}
		return c.refreshList(ctx, lists[i], all, rows[lists[i]])
	})
	silent = map[string]error{}
	for i, err := range failures {
		if err != nil && !isSilent(err) {
			return nil, err
		} else if err != nil {
			silent[lists[i].Node] = err
		}
	}
	return silent, nil
}

var errOffline = errors.New("the node is offline")

func isSilent(err error) bool { return errors.Is(err, errOffline) || IsUnreachable(err) }

// nodeList reads a node's guests of one type. For a preview it has their power states too.
func (c *Client) nodeList(ctx context.Context, list Place) (map[Text]listed, error) {
	path := NodePath(list.Node, "/"+list.Type)
	if module.InPreview(ctx) && list.Type == QEMU {
		path += "?full=1"
	}
	return module.Remember(ctx, path, func() (map[Text]listed, error) {
		var live []listed
		err := c.Get(module.Live(ctx), path, &live)
		byID := make(map[Text]listed, len(live))
		for _, guest := range live {
			byID[guest.VMID] = guest
		}
		return byID, err
	})
}

func (c *Client) refreshList(ctx context.Context, list Place, all []listed, rows []int) error {
	byID, err := c.nodeList(ctx, list)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if fresh, ok := byID[all[row].VMID]; ok {
			all[row].Name, all[row].Lock = fresh.Name, fresh.Lock
		} else {
			all[row].Name, all[row].Lock, all[row].Status = "", "", vanished
		}
	}
	return nil
}

// worker finds a running task that may hold a guest's lock. A clone's task carries the id of its source, and only locks that
// source if it is a container.
func (c *Client) worker(ctx context.Context, guest Place, making bool) (*UPID, error) {
	tasks, err := c.activeTasks(ctx, guest.Node)
	var clone *UPID
	for _, task := range tasks {
		switch {
		case task.isClone() && making:
			clone = &task
		case task.Kind != "qmclone" && task.Guest == strconv.Itoa(guest.ID) && !strings.HasSuffix(task.Kind, "proxy"): // an open console is a task too
			return &task, nil
		}
	}
	return clone, err
}

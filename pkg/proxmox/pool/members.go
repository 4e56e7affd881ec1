package pool

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Members is what a task wants of some members of one pool.
type Members struct {
	pool, state, member, kind string
	listed                    []member
	exclusive, allowMove      bool

	client *proxmox.Client
	run    *module.Run
}

// member is a guest, by its id or its name, or a storage.
type member struct{ guest, storage string }

func (m *member) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "vm", Into: &m.guest, Doc: "The id or the name of a VM or container."},
			{Name: "storage", Into: &m.storage, Doc: "The name of a storage."},
		},
		RequiredOneOf: [][]string{{"vm", "storage"}}, MutuallyExclusive: [][]string{{"vm", "storage"}},
	}
}

// selector treats a number as an id, and anything else as a name.
func (m member) selector() proxmox.Selector {
	if id, err := strconv.Atoi(m.guest); err == nil {
		return proxmox.Selector{ID: id, Containers: true}
	}
	return proxmox.Selector{Name: m.guest, Containers: true}
}

func (m *Members) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			nameOption(&m.pool),
			{Name: "member", Into: &m.member, Selects: proxmox.BlankRemedy, Doc: "One member: the id or the name of a VM or container, or the name of a storage."},
			{Name: "type", Into: &m.kind, Default: "vm", Choices: []any{"vm", "storage"}, Doc: "What O(member) is. V(vm) stands for containers too."},
			{Name: "members", Into: &m.listed, Doc: "Several members, in place of O(member)."},
			{Name: "state", Into: &m.state, Default: "present", Choices: []any{"present", "absent"}, Doc: "V(absent) takes them out of the pool, and destroys nothing."},
			{Name: "exclusive", Into: &m.exclusive, Default: false, Doc: "With V(present), takes all other members out of the pool."},
			{Name: "allow_move", Into: &m.allowMove, Default: false, Doc: "Lets a guest leave another pool for this one. A guest has only one."},
		},
		RequiredOneOf: [][]string{{"member", "members"}}, MutuallyExclusive: [][]string{{"member", "members"}},
	}
}

func (m *Members) Check(run *module.Run) error {
	if m.run = run; m.listed == nil && m.kind == "storage" {
		m.listed = []member{{storage: m.member}}
	} else if m.listed == nil {
		m.listed = []member{{guest: m.member}}
	}
	for i, one := range m.listed {
		m.listed[i] = member{strings.TrimSpace(one.guest), strings.TrimSpace(one.storage)}
		if err := m.listed[i].selector().Check(); err != nil && m.listed[i].storage == "" {
			return fmt.Errorf("%s: member %d: %w", m, i+1, err)
		}
	}
	if m.exclusive && m.state == "absent" {
		return fmt.Errorf("%s: exclusive only goes with state: present; leave it out", m)
	}
	return checkName(&m.pool)
}

func (m *Members) On(client *proxmox.Client) module.Job {
	m.client = client
	return module.NewJob(m.run, m)
}

func (m *Members) String() string { return fmt.Sprintf("pool %q", m.pool) }

func (m *Members) Locks() []string { return m.client.LocksOn("pool", m.pool) }

type roster struct {
	// pool is nil if it is missing.
	pool *proxmox.Pool
	// named holds the task's members that exist, with guests given by id. absent has an error for each that does not.
	named  []member
	absent []error
	// elsewhere maps the ids of named guests to the other pools that they are in.
	elsewhere map[string]string
}

func (m *Members) Observe(ctx context.Context) (have roster, err error) {
	// One reading of the cluster serves all members.
	ctx = module.WithPreview(ctx)
	if have.pool, err = m.client.Pool(ctx, m.pool); err != nil {
		return have, err
	}
	have.elsewhere = map[string]string{}
	for _, one := range m.listed {
		switch {
		case slices.Contains(membersOf(have.pool), one):
			have.named = append(have.named, one)
		case one.storage != "":
			err = m.observeStorage(ctx, one, &have)
		default:
			err = m.observeGuest(ctx, one, &have)
		}
		if err != nil {
			return have, err
		}
	}
	return have, nil
}

func (m *Members) observeStorage(ctx context.Context, one member, have *roster) error {
	var storages []struct{ Storage string }
	err := m.client.Get(ctx, "/storage", &storages)
	if slices.Contains(storages, struct{ Storage string }{one.storage}) {
		have.named = append(have.named, one)
	} else {
		have.absent = append(have.absent, fmt.Errorf("storage '%s' does not exist, or the user lacks Datastore.Audit on /storage/%[1]s", one.storage))
	}
	return err
}

func (m *Members) observeGuest(ctx context.Context, one member, have *roster) error {
	guest, err := m.client.Locate(ctx, one.selector())
	if guest == nil {
		have.absent = append(have.absent, one.selector().Missing())
		return err
	}
	id := strconv.Itoa(guest.ID)
	if have.named = append(have.named, member{guest: id}); guest.Pool != "" && guest.Pool != m.pool {
		have.elsewhere[id] = guest.Pool
	}
	return nil
}

func membersOf(pool *proxmox.Pool) (members []member) {
	if pool != nil {
		for _, one := range pool.Members {
			members = append(members, member{string(one.VMID), one.Storage})
		}
	}
	return members
}

func (m *Members) Plan(have roster) (plan module.Plan, err error) {
	present, removes := membersOf(have.pool), m.state == "absent"
	joining := slices.DeleteFunc(slices.Clone(have.named), func(one member) bool { return removes || slices.Contains(present, one) })
	leaving := slices.DeleteFunc(slices.Clone(present), func(one member) bool {
		return !removes && !m.exclusive || slices.Contains(have.named, one) != removes
	})
	if plan.Destructive = removes || m.exclusive; !removes {
		if plan.Missing = have.absent; have.pool == nil {
			plan.Missing = append(plan.Missing, proxmox.MissingPool(m.pool))
		}
	}
	for _, one := range joining {
		if other := have.elsewhere[one.guest]; other != "" && !m.allowMove {
			plan.Blocked = append(plan.Blocked, fmt.Errorf("guest %s belongs to the pool '%s'; take it out of that, or set allow_move", one.guest, other))
		}
	}
	m.planChange(&plan, "add", joining, proxmox.Params{}.Flag("allow-move", m.allowMove), have)
	m.planChange(&plan, "remove", leaving, proxmox.Params{"delete": "1"}, have)
	plan.Result = module.Data{"poolid": m.pool, "msg": m.sentence(len(plan.Steps) > 0)}.Put("member", m.member)
	return plan, nil
}

func (m *Members) planChange(plan *module.Plan, action string, members []member, params proxmox.Params, have roster) {
	lists := map[string][]string{}
	var changes []module.Change
	for _, one := range members {
		key, name := "vms", one.guest
		if one.storage != "" {
			key, name = "storage", one.storage
		}
		if slices.Contains(lists[key], name) {
			continue
		}
		lists[key] = append(lists[key], name)
		params[key] = strings.Join(lists[key], ",")
		change := module.Changed(nil, m.pool, key, name)
		if other := have.elsewhere[one.guest]; action == "remove" {
			change.Before, change.After = m.pool, nil
		} else if other != "" {
			change.Before = other
		}
		changes = append(changes, change)
	}
	if len(changes) > 0 {
		plan.Add(action, write(m.client, http.MethodPut, params.Set("poolid", m.pool)), changes...)
	}
}

// sentence gives msg. Playbooks match the texts for one member, so they are the Python module's.
func (m *Members) sentence(changes bool) string {
	noun := map[string]string{"vm": "VM", "storage": "Member"}[m.kind]
	switch removes := m.state == "absent"; {
	case m.member == "" && changes:
		return "The members of the pool " + m.pool + " have been updated"
	case m.member == "":
		return "The members of the pool " + m.pool + " are up to date"
	case changes && removes:
		return fmt.Sprintf("Member %s deleted from the pool %s", m.member, m.pool)
	case changes:
		return fmt.Sprintf("New member %s added to the pool %s", m.member, m.pool)
	case removes:
		return fmt.Sprintf("%s %s is not part of the pool %s", noun, m.member, m.pool)
	}
	return fmt.Sprintf("%s %s is already part of the pool %s", noun, m.member, m.pool)
}

func (*Members) Report(context.Context, module.Outcome[roster]) (module.Data, error) { return nil, nil }

package instance

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// fleetFacts are what only a fleet has to know of an instance.
type fleetFacts struct {
	view  lxd.View
	owner string
	// future holds the devices that the instance will have, own and from profiles.
	future lxd.Devices
	// source is what a new instance or a rebuilt one is made from on this server.
	source []module.Ref
	// addresses is set if a listing has shown that there is nothing to wait for.
	addresses map[string][]string
}

func refOf(project, name string) module.Ref { return lxd.View{Name: project}.Ref(lxd.Instance, name) }

// Refs implements module.Entry.
func (in *Wish) Refs() []module.Ref { return []module.Ref{refOf(in.Project, in.Name)} }

// Needs implements module.Entry.
func (in *Wish) Needs() []module.Ref {
	profiles := in.Profiles
	if profiles == nil {
		profiles = []string{"default"}
	}
	source, _ := parseSource(in.Source) // a source that is not valid is refused when it is needed
	from := origin{source: source}
	return lxd.OrShared(append(lxd.View{Name: in.Project}.Uses(profiles, in.devices), from.refs(lxd.View{Name: cmp.Or(from.text("project"), in.Project)})...))
}

// Absent implements module.Entry.
func (in *Wish) Absent() bool { return in.State == Absent }

// refs names the local image or instance that a source refers to, as seen from the source's project.
func (o origin) refs(view lxd.View) []module.Ref {
	switch original, _, _ := strings.Cut(o.text("source"), "/"); {
	case o.text("type") == "copy":
		return []module.Ref{view.Ref(lxd.Instance, original)}
	case o.text("type") != "image" || o.source["server"] != nil:
		return nil
	case o.text("fingerprint") != "":
		return []module.Ref{view.Ref(lxd.Image, o.text("fingerprint"))}
	}
	return []module.Ref{view.Ref(lxd.ImageAlias, o.text("alias"))}
}

func (in *Wish) readFleetFacts(ctx context.Context, have snapshot) (facts fleetFacts, err error) {
	if have.instance != nil {
		if facts.owner, err = ownerOf(ctx, in.client, have.instance); err != nil {
			return facts, err
		}
	}
	if !module.InPreview(ctx) || in.Absent() {
		return facts, nil
	}
	if facts.view, err = in.client.View(ctx); err != nil {
		return facts, err
	}
	from := have.origin
	if have.upgrade.due {
		from = have.upgrade.from
	}
	sourceView, err := in.client.In(from.text("project")).View(ctx)
	if facts.source = from.refs(sourceView); err != nil {
		return facts, err
	}
	future := in.future(have)
	if have.instance == nil || in.client.Expects(ctx) || len(settingChanges(have.instance.Writable(), future.Writable())) > 0 {
		facts.future, _, err = Expand(ctx, new(lxd.Catalog), in.client, future.Writable(), nil)
		return facts, err
	}
	if facts.future = future.ExpandedDevices; in.wantsAddresses() && stateOf(future) == Started {
		facts.addresses, err = in.listedAddresses(ctx, future)
	}
	return facts, err
}

// listedAddresses reads the addresses from one listing that all instances of a project share. It returns nil if the instance
// lacks an address.
func (in *Wish) listedAddresses(ctx context.Context, instance *api.Instance) (map[string][]string, error) {
	states, err := module.Remember(ctx, in.Project, func() (map[string]*api.InstanceState, error) {
		var all []api.InstanceFull
		err := in.client.Get(module.Live(ctx), lxd.Path("instances")+"?recursion=2", &all)
		states := map[string]*api.InstanceState{}
		for _, each := range all {
			states[each.Name] = each.State
		}
		return states, err
	})
	if state := states[in.Name]; state != nil && stateOfCode(state.StatusCode) == Started && len(withoutAddress(instance, *state, in.WaitForInterfaces)) == 0 {
		return ipv4Addresses(*state), nil
	} else if api.StatusErrorCheck(err) {
		return nil, nil // One instance that cannot be read fails the whole listing.
	}
	return nil, err
}

// link tells a fleet how the plan affects other objects.
func (in *Wish) link(plan *module.Plan, have snapshot) {
	var before []module.Ref
	switch found := have.instance; {
	case found != nil && (in.Absent() || in.vanishes(found)):
		plan.Ends = in.Refs()
		return
	case in.Absent():
		return
	case found == nil:
		plan.Makes, plan.Reads = in.Refs(), have.fleet.source
	default:
		if before = have.fleet.view.Uses(found.Profiles, found.ExpandedDevices); have.upgrade.due {
			plan.Reads = have.fleet.source
		}
	}
	plan.Depend(before, have.fleet.view.Uses(in.future(have).Profiles, have.fleet.future))
}

// Foresee implements module.Foreseer.
func (in *Wish) Foresee(ctx context.Context, have snapshot) error {
	if in.Absent() {
		return nil
	}
	if have.origin.leftover != nil {
		have.instance = nil
	}
	future := in.future(have)
	future.StatusCode, future.ExpandedDevices = api.Stopped, have.fleet.future
	if future.Architecture == "" {
		// A planned copy of this instance shows its architecture. That is the server's own, unless the image has another.
		info, err := in.client.Info(ctx)
		if err != nil {
			return err
		}
		future.Architecture = info.Environment.KernelArchitecture
	}
	return in.client.Expect(ctx, in.path(), future)
}

// birthTime distinguishes an instance from a copy that has taken its name.
func birthTime(instance *api.Instance) string {
	return strconv.FormatInt(instance.CreatedAt.UnixNano(), 10)
}

func ownerOf(ctx context.Context, client *lxd.Client, instance *api.Instance) (string, error) {
	return client.OwnerOf(ctx, instance.Config[lxd.OwnerKey], refOf(client.Project, instance.Name), birthTime(instance))
}

// passOnOwner adds the owner's mark to the configuration that removes the creation mark. It cannot be added earlier, because
// it includes the instance's creation time.
func (in *Wish) passOnOwner(ctx context.Context, now *api.Instance, config map[string]string) error {
	creation := MarkOf(now)
	if creation.Job != creating || creation.inherited || config[lxd.MarkKey] != "" {
		return nil
	}
	mark, err := in.client.OwnerMark(ctx, creation.owner, refOf(in.Project, in.Name), birthTime(now))
	if config[lxd.OwnerKey] = mark; mark == "" {
		delete(config, lxd.OwnerKey)
	}
	return err
}

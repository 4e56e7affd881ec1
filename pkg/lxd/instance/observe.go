package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// snapshot is an instance, nil when absent, with what the wanted changes depend on.
type snapshot struct {
	instance       *api.Instance
	projectMissing bool
	origin         origin
	// contents is read only when the instance is to be deleted or rebuilt.
	contents         contents
	missing, blocked []error
	// offTarget means that the instance exists elsewhere than the task would create it.
	offTarget bool
	upgrade   upgrade
	// deferred lists the settings that the task changes, and that only take effect at the next start.
	deferred []string
	// refusal is an obstacle that no earlier task can clear.
	refusal error
	fleet   fleetFacts
}

// Observe implements module.Resource. It takes two requests when nothing is to change, and one or two more to check a
// source.
func (in *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	began := module.ReadTime(ctx)
	awaitImage := in.lookUpImageMeanwhile(ctx)
	// The jobs must be read before the instance.
	jobs, err := in.client.ListJobs(ctx)
	if err != nil {
		return have, err
	}
	found, err := in.find(ctx)
	if err != nil {
		return have, err
	}
	catalog, err := awaitImage()
	if err != nil {
		return have, err
	}
	if have.instance, err = in.settle(ctx, found, jobs, began); have.instance != found {
		catalog = new(lxd.Catalog) // the alias may have moved during the wait
	}
	if err == nil {
		have, err = in.survey(ctx, catalog, have.instance)
	}
	if err == nil {
		have.fleet, err = in.readFleetFacts(ctx, have)
	}
	if _, known := in.run.Summary()["old_state"]; !known && (err == nil || have.instance != nil) && stateOf(have.instance) != "" {
		in.run.Set(module.Data{"old_state": stateOf(have.instance)})
	}
	return have, err
}

// survey looks up what the wanted changes to an instance depend on.
func (in *Wish) survey(ctx context.Context, catalog *lxd.Catalog, found *api.Instance) (have snapshot, err error) {
	have.instance = found
	if stateOf(found) == "" {
		return have, fmt.Errorf("%s reports the unknown status %q (%d); look at the instance on the server", in.client.Endpoint(), found.Status, found.StatusCode)
	}
	switch {
	case found == nil:
		exists, err := catalog.HasProject(ctx, in.client)
		if have.projectMissing = !exists; err != nil || in.State == Absent {
			return have, err
		} else if !exists {
			have.origin, err = in.findOrigin(ctx, catalog) // only the diff needs this
			return have, err
		}
		return have, in.surveyCreation(ctx, catalog, &have, nil)
	case in.State == Absent:
		have.contents, err = in.readContents(ctx)
		return have, err
	case in.isUnfinished(found) && MarkOf(found).Job != rebuilding:
		if remake, err := in.judgeUnfinished(ctx, &have); err != nil {
			return have, err
		} else if remake {
			return have, in.surveyCreation(ctx, catalog, &have, found)
		}
	}
	if have.refusal = in.keepSecrets(found); have.refusal != nil {
		return have, nil //nolint:nilerr // Plan refuses
	}
	if have.offTarget, err = in.isOffTarget(ctx, catalog, found); err != nil {
		return have, err
	}
	if in.vanishes(found) {
		if have.contents, err = in.readContents(ctx); err != nil {
			return have, err
		}
	}
	return have, in.surveyChange(ctx, catalog, &have)
}

// surveyChange looks up what it takes to bring an existing instance to the task's settings and image.
func (in *Wish) surveyChange(ctx context.Context, catalog *lxd.Catalog, have *snapshot) (err error) {
	found := have.instance
	in.twin = in.findTwin(ctx, found)
	wanted := func() api.InstancePut { return in.settingsOver(found.Writable()) }
	if have.missing, err = in.readOverridden(ctx, catalog, wanted); err != nil {
		return err
	}
	if err := in.checkDependencies(ctx, catalog, have, found.Writable(), wanted()); err != nil {
		return err
	}
	if have.deferred, err = in.readDeferred(ctx, catalog, found); err != nil {
		return err
	}
	if have.upgrade, err = in.judgeImage(ctx, catalog, found); err != nil {
		return err
	}
	if have.upgrade.due && have.refusal == nil {
		return in.surveyRebuild(ctx, catalog, have)
	} else if MarkOf(found).Job == rebuilding && in.isUnfinished(found) {
		have.blocked = append(have.blocked, Incomplete(found))
	}
	return nil
}

// surveyCreation looks up what it takes to make the instance, in place of a half-made one if there is a leftover.
func (in *Wish) surveyCreation(ctx context.Context, catalog *lxd.Catalog, have *snapshot, leftover *api.Instance) (err error) {
	if have.origin, err = in.findOrigin(ctx, catalog); err != nil {
		return err
	}
	have.origin.leftover = leftover
	have.missing, have.blocked = have.origin.missing, have.origin.blocked
	have.refusal = in.keepSecrets(cmp.Or(leftover, have.origin.original, &api.Instance{}))
	if err := in.checkTarget(ctx, catalog, have); err != nil {
		return err
	}
	wanted := func() api.InstancePut { return in.initialSettings(have.origin) }
	if missing, err := in.readOverridden(ctx, catalog, wanted); err != nil {
		return err
	} else if !have.origin.unseen {
		have.missing = append(have.missing, missing...)
	}
	return in.checkDependencies(ctx, catalog, have, api.InstancePut{}, wanted())
}

func (in *Wish) isOffTarget(ctx context.Context, catalog *lxd.Catalog, found *api.Instance) (bool, error) {
	name, isGroup := strings.CutPrefix(in.Target, "@")
	if !isGroup || found.Location == "none" {
		return in.Target != "" && in.Target != found.Location, nil
	}
	group, err := lxd.Lookup[api.ClusterGroup](ctx, catalog, in.client, lxd.Path("cluster", "groups", name))
	if api.StatusErrorCheck(err) {
		return false, nil // the answer only decides a warning
	}
	return group == nil || !slices.Contains(group.Members, found.Location), err
}

func (in *Wish) checkTarget(ctx context.Context, catalog *lxd.Catalog, have *snapshot) error {
	if in.Target == "" {
		return nil
	}
	info, err := in.client.Info(ctx)
	if err != nil {
		return err
	}
	if !info.Environment.ServerClustered {
		// A server outside a cluster gives its location as "none", and tasks often pass that back as the target.
		if in.Target != "none" {
			have.missing = append(have.missing, fmt.Errorf("target %q needs a cluster, and %s is in none; drop target", in.Target, in.client.Endpoint()))
		}
		return nil
	}
	kind, path := "cluster member", lxd.Path("cluster", "members", in.Target)
	if group, ok := strings.CutPrefix(in.Target, "@"); ok {
		kind, path = "cluster group", lxd.Path("cluster", "groups", group)
	}
	exists, err := catalog.Has(ctx, in.client, path)
	if !exists {
		have.missing = append(have.missing, lxd.Missing(kind, in.Target))
	}
	return err
}

// checkDependencies looks up what the changed profiles and devices need.
func (in *Wish) checkDependencies(ctx context.Context, catalog *lxd.Catalog, have *snapshot, before, after api.InstancePut) error {
	stays := have.instance != nil && have.origin.leftover == nil
	changed := maps.Clone(after.Devices)
	maps.DeleteFunc(changed, func(name string, device map[string]string) bool { return maps.Equal(device, before.Devices[name]) })
	if stays && len(changed) == 0 && len(after.Devices) == len(before.Devices) && slices.Equal(before.Profiles, after.Profiles) {
		return nil
	}
	missing, err := catalog.MissingForDevices(ctx, in.client, changed)
	if err != nil {
		return err
	}
	expanded, missingProfiles, err := Expand(ctx, catalog, in.client, after, nil)
	if err != nil {
		return err
	}
	have.missing = slices.Concat(have.missing, missing, missingProfiles)
	switch {
	case len(have.missing) > 0 || have.origin.unseen:
	// LXD 5.0 lets a running container lose its root disk, and then cannot stop it.
	case rootDisk(expanded) == nil:
		have.missing = append(have.missing, errors.New("it would have no root disk; keep a profile that has one, or add the device {type: disk, path: /, pool: POOL}"))
	case stays:
		harm, err := CheckStorage(ctx, catalog, in.client, have.instance, expanded, in.devices)
		have.blocked, have.refusal = append(have.blocked, harm.Blocked...), harm.Refusal
		return err
	}
	return nil
}

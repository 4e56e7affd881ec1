package snapshot

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const (
	takingJob       = "Snapshotting instance"
	takingVolumeJob = "Creating storage volume snapshot"
)

type observation struct {
	snapshot *api.InstanceSnapshot
	// completed means that the snapshot still has its mark, but that the job which took it has succeeded.
	completed bool
	// instance is read only when a snapshot is to be taken, finished or restored.
	instance *api.Instance
	// volume is read in place of instance.
	volume *api.StorageVolume
	scope  object.Scope

	// The rest is read only for a restore. inTheWay lists the later snapshots, if the storage cannot keep them through one.
	missing      []error
	inTheWay     []string
	removesNewer bool
	// running are the instances that keep a volume from being restored.
	running []module.User
}

// config is that of the instance or the volume.
func (o observation) config() map[string]string {
	switch {
	case o.volume != nil:
		return o.volume.Config
	case o.instance != nil:
		return o.instance.ExpandedConfig
	}
	return nil
}

func (o observation) incomplete() error {
	if o.snapshot == nil || o.completed {
		return nil
	}
	return lxd.IncompleteSnapshot(o.snapshot.ExpiresAt)
}

// Observe takes two requests when the snapshot exists and is not to be restored.
func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	// A marked snapshot gets a second look, since its job may have begun after the jobs were listed.
	if err = t.readSnapshot(ctx, &have); err == nil && have.incomplete() != nil {
		err = t.readSnapshot(ctx, &have)
	}
	// A volume may really belong to the default project, so the task's own project has to be read too.
	if err == nil && t.of.IsVolume() {
		return t.observeVolume(ctx, have)
	}
	if err != nil || have.snapshot != nil && t.state != restored && lxd.IncompleteSnapshot(have.snapshot.ExpiresAt) == nil {
		return have, err
	}
	if have.instance, err = instance.Read(ctx, t.client, t.of.Instance); err != nil {
		return have, err
	}
	if have.instance == nil {
		have = observation{}
		have.scope, err = t.of.Absence(ctx, t.client)
	} else if have.snapshot != nil && t.state == restored {
		err = t.surveyRestore(ctx, &have)
	}
	return have, err
}

// readSnapshot first waits for the jobs that may change the answer, such as those of a killed task.
func (t *Wish) readSnapshot(ctx context.Context, have *observation) error {
	jobs, err := t.client.ListJobs(ctx)
	if err != nil {
		return err
	}
	if t.of.IsVolume() {
		jobs = jobs.OnVolume(t.of.Volume)
	} else {
		jobs = jobs.OnInstance(t.of.Instance, append([]string{takingJob, "Updating snapshot", "Renaming snapshot", "Deleting snapshot"}, instance.ChangingJobs...)...)
	}
	if err := t.client.Await(ctx, jobs, 0); err != nil {
		return err
	}
	if have.snapshot, err = lxd.Find[api.InstanceSnapshot](ctx, t.client, t.path()); have.snapshot == nil {
		return t.of.Explain(err)
	}
	// A daemon forgets its jobs when it stops. So a successful job that is older than the snapshot proves that there was no
	// crash.
	have.completed = lxd.IsBeingTaken(have.snapshot.ExpiresAt) && slices.ContainsFunc(jobs, func(job *api.Operation) bool {
		return (job.Description == takingJob || job.Description == takingVolumeJob) && job.StatusCode == api.Success && !job.CreatedAt.After(have.snapshot.CreatedAt)
	})
	return nil
}

func (t *Wish) surveyRestore(ctx context.Context, have *observation) (err error) {
	catalog := new(lxd.Catalog)
	if have.missing, err = catalog.MissingForDevices(ctx, t.client, have.snapshot.Devices); err != nil {
		return err
	}
	pool, volume, err := instance.RootVolume(ctx, catalog, t.client, have.instance)
	if err != nil || pool == nil || pool.Driver != "zfs" {
		return err
	}
	volume = cmp.Or(volume, &api.StorageVolume{})
	have.removesNewer = shared.IsTrue(cmp.Or(volume.Config["zfs.remove_snapshots"], pool.Config["volume.zfs.remove_snapshots"]))
	var all []api.InstanceSnapshot
	err = t.client.Get(ctx, t.of.Path("snapshots")+"?recursion=1", &all)
	for _, other := range all {
		if other.CreatedAt.After(have.snapshot.CreatedAt) {
			have.inTheWay = append(have.inTheWay, other.Name[strings.LastIndex(other.Name, "/")+1:])
		}
	}
	return err
}

package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// observeVolume is the part of Observe that reads the volume.
func (t *Wish) observeVolume(ctx context.Context, have observation) (_ observation, err error) {
	if have.volume, err = t.of.ReadVolume(ctx, t.client); err != nil {
		return have, err
	} else if have.volume == nil {
		scope, err := t.of.Absence(ctx, t.client)
		return observation{scope: scope}, err
	}
	if have.scope, err = object.ReadScope(ctx, t.client, lxd.Volume); err != nil || have.snapshot == nil || t.state != restored {
		return have, err
	}
	if have.running, err = t.readRunningUsers(ctx, have.volume); err != nil {
		return have, err
	}
	pool, err := lxd.Find[api.StoragePool](ctx, t.client, lxd.Path("storage-pools", t.of.Pool))
	if pool == nil || pool.Driver != "zfs" {
		return have, err
	}
	have.removesNewer = shared.IsTrue(cmp.Or(have.volume.Config["zfs.remove_snapshots"], pool.Config["volume.zfs.remove_snapshots"]))
	// The server lists them from the oldest, and LXD 5.0 gives no time of creation.
	var all []api.StorageVolumeSnapshot
	err = t.client.Get(ctx, lxd.Query(t.of.Path("snapshots"), "recursion", "1"), &all)
	for _, other := range all {
		have.inTheWay = append(have.inTheWay, other.Name[strings.LastIndex(other.Name, "/")+1:])
	}
	have.inTheWay = have.inTheWay[slices.Index(have.inTheWay, t.name)+1:]
	return have, err
}

// readRunningUsers includes the instances that reach the volume by a path on the host, which the server overlooks.
func (t *Wish) readRunningUsers(ctx context.Context, volume *api.StorageVolume) ([]module.User, error) {
	attached, err := object.RunningAmong(ctx, t.client, volume.UsedBy)
	if err != nil {
		return nil, err
	}
	folder, err := object.VolumeFolder(ctx, t.client, t.of.Pool, t.of.Volume, volume.Location)
	if err != nil {
		return nil, err
	}
	byPath, err := object.RunningByPath(ctx, t.client, folder)
	return append(attached, byPath...), err
}

func (t *Wish) planVolumeRestore(plan *module.Plan, have observation) error {
	if err := have.incomplete(); err != nil {
		plan.Blocked = append(plan.Blocked, err)
	}
	plan.InUse(module.Use{What: "the volume", Users: have.running, Remedy: "stop those first"})
	changes := append(planLaterSnapshots(plan, have, "volume"), module.Changed("current", "as in snapshot "+t.name, "volume", "files"))
	plan.Destroy("restore", func(ctx context.Context) error {
		err := t.write(ctx, lxd.Request{Method: http.MethodPut, Path: t.of.Path(), Body: map[string]string{"restore": t.name}})
		if err == nil || lxd.IsBusy(err) || lxd.NotRestorable.In(err) {
			return err
		}
		return module.Partial(fmt.Errorf("%w; the volume's files may be a mix until a restore succeeds", err))
	}, changes...)
	return have.scope.Owns()
}

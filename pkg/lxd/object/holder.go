package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// Holder is the instance or the custom volume that a snapshot or a backup is taken of.
type Holder struct {
	Instance, Pool, Volume, Target, Project string
}

// Spec declares the options that pick it.
func (h *Holder) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "instance", Into: &h.Instance, Doc: "The name of the instance."},
			{Name: "pool", Into: &h.Pool, Doc: "The storage pool that holds O(volume)."},
			{Name: "volume", Into: &h.Volume, Doc: "The name of a custom volume, in place of O(instance)."},
			{Name: "target", Into: &h.Target, Selects: "name the cluster member, or leave target out",
				Doc: "The cluster member that holds O(volume), if several have one of that name."},
			lxd.ProjectOption(&h.Project),
		},
		RequiredOneOf: [][]string{{"instance", "volume"}},
	}
}

// IsVolume tells whether the holder is a volume rather than an instance.
func (h *Holder) IsVolume() bool { return h.Volume != "" || h.Pool != "" }

// Check refuses options that pick both, or nothing.
func (h *Holder) Check() error {
	if h.Target == loneServer {
		h.Target = ""
	}
	switch {
	case h.Instance != "" && h.Volume+h.Pool+h.Target != "":
		return errors.New("pool, volume and target are for a volume; give either those or instance")
	case h.IsVolume():
		return cmp.Or(CheckName("pool", h.Pool), CheckName("volume", h.Volume))
	}
	return CheckName("instance", h.Instance)
}

func (h *Holder) String() string {
	if h.IsVolume() {
		return fmt.Sprintf("%s on %s %q", lxd.Describe(lxd.Volume, h.Volume, h.Project), lxd.Pool, h.Pool)
	}
	return lxd.Describe(lxd.Instance, h.Instance, h.Project)
}

// Path returns the API path of the holder, or of something below it.
func (h *Holder) Path(below ...string) string {
	if h.IsVolume() {
		return lxd.Query(lxd.Path(append([]string{"storage-pools", h.Pool, "volumes", "custom", h.Volume}, below...)...), "target", h.Target)
	}
	return lxd.Path(append([]string{"instances", h.Instance}, below...)...)
}

// Lock returns the name of the lock that the holder's own module takes.
func (h *Holder) Lock(client *lxd.Client) string {
	if h.IsVolume() {
		return client.In(api.ProjectDefaultName).LockName(lxd.Path("storage-pools", h.Pool, "volumes", "custom", h.Volume))
	}
	return client.LockName(h.Path())
}

// AwaitIdle waits for the server's jobs on it, such as those of a killed task.
func (h *Holder) AwaitIdle(ctx context.Context, client *lxd.Client) error {
	if !h.IsVolume() {
		return client.AwaitIdle(ctx, h.Path())
	}
	jobs, err := client.ListJobs(ctx)
	if err != nil {
		return err
	}
	return client.Await(ctx, jobs.OnVolume(h.Volume), 0)
}

// ReadVolume returns nil for a volume that does not exist.
func (h *Holder) ReadVolume(ctx context.Context, client *lxd.Client) (*api.StorageVolume, error) {
	volume, err := lxd.Find[api.StorageVolume](ctx, client, h.Path())
	return volume, h.Explain(err)
}

// Explain gives the remedy for a volume that several cluster members have.
func (h *Holder) Explain(err error) error {
	if lxd.OnSeveralMembers.In(err) {
		return errors.New("several cluster members have a volume of this name; choose one with target")
	}
	return err
}

// Absence is for a holder that was not found. It says whether the project or the holder itself is missing.
func (h *Holder) Absence(ctx context.Context, client *lxd.Client) (Scope, error) {
	scope, err := ReadScope(ctx, client, lxd.Instance)
	if h.IsVolume() {
		scope.Missing = cmp.Or(scope.Missing, lxd.Missing(lxd.Volume, h.Pool+"/"+h.Volume))
	}
	scope.Missing = cmp.Or(scope.Missing, lxd.Missing(lxd.Instance, h.Instance))
	return scope, err
}

// IncompleteVolume says why a volume's content cannot be trusted. It is nil for a sound one.
func IncompleteVolume(volume *api.StorageVolume) error {
	if volume.Config[lxd.MarkKey] == "" {
		return nil
	}
	return errors.New("its creation is not known to have ended; run the task that creates it again")
}

package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// original is the instance or snapshot that an image is published from. The zero value is none.
type original struct {
	instance, snapshot string
	// version changes when the original's content does. It is empty if the original does not exist.
	version string
	// obstacle is why it cannot be published now.
	obstacle error
}

func (o original) name() string { return strings.TrimSuffix(o.instance+"/"+o.snapshot, "/") }

func (o original) check() error {
	if o.instance+o.snapshot == "" {
		return nil
	}
	return cmp.Or(object.CheckName("instance", o.instance), object.CheckName("snapshot", cmp.Or(o.snapshot, "none")))
}

// fileName returns the file name that records which original an image was published from. A property would not do: it is
// stored in the image's files, and would pass to images of later instances. The file name is set when the image is created.
// With an empty version, the result is the prefix of every such name.
func (t *Wish) fileName() string {
	return fmt.Sprintf("brisk-published-%.6x-%s", sha256.Sum256([]byte(t.project+"/"+t.original.name())), t.original.version)
}

// isPublished tells whether an image was published from the original's current content. If the original is gone, any earlier
// content counts.
func (t *Wish) isPublished(image *api.Image) bool {
	records := append(lxd.RecordedSources(image.Properties[lxd.SourcesProperty]), image.Filename)
	return slices.ContainsFunc(records, func(record string) bool { return strings.HasPrefix(record, t.fileName()) })
}

func (t *Wish) readOriginal(ctx context.Context) error {
	from := &t.original
	from.version, from.obstacle = "", nil
	if t.Absent() {
		return nil
	}
	// The server carries on publishing after a task is killed, so wait for that.
	jobs, err := t.client.ListJobs(ctx)
	if err == nil {
		err = t.client.Await(ctx, jobs.Where(func(job *api.Operation) bool { return job.Description == "Downloading image" }), 0)
	}
	if err != nil {
		return err
	}
	stamp := func(facts ...any) string { return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, facts...))) }
	if from.snapshot != "" {
		found, err := lxd.Find[api.InstanceSnapshot](ctx, t.client, lxd.Path("instances", from.instance, "snapshots", from.snapshot))
		if found != nil {
			from.version, from.obstacle = stamp(found.CreatedAt.UnixNano()), lxd.IncompleteSnapshot(found.ExpiresAt)
		}
		return err
	}
	found, err := lxd.Find[api.Instance](ctx, t.client, lxd.Path("instances", from.instance))
	if found == nil {
		return err
	}
	// On newer servers, restoring a snapshot changes the generation, and so the version.
	from.version = stamp(found.CreatedAt.UnixNano(), found.LastUsedAt.UnixNano(), found.Config["volatile.base_image"], found.Config["volatile.uuid.generation"])
	if from.obstacle = instance.Incomplete(found); found.StatusCode != api.Stopped {
		from.obstacle = errors.New("it is not stopped; stop it first, or publish a snapshot of it")
	}
	return nil
}

func (t *Wish) planOriginal(plan *module.Plan) {
	from, ref := t.original, lxd.View{Name: t.project}.Ref(lxd.Instance, t.original.instance)
	noun := lxd.Instance
	if from.snapshot != "" {
		noun = "snapshot"
	}
	plan.Reads = append(plan.Reads, ref)
	if from.version == "" {
		plan.Missing = append(plan.Missing, lxd.Missing(noun, from.name()))
	} else if from.obstacle != nil {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("%s %q: %w", noun, from.name(), from.obstacle))
	}
}

// publish returns the fingerprint.
func (t *Wish) publish(ctx context.Context) (string, error) {
	from := map[string]string{"type": "instance", "name": t.original.name()}
	if t.original.snapshot != "" {
		from["type"] = "snapshot"
	}
	operation, err := t.client.Write(ctx, lxd.Request{Method: http.MethodPost, Path: lxd.Path("images"), Body: map[string]any{"source": from, "filename": t.fileName()}})
	if err != nil {
		if _, fingerprint, known := strings.Cut(err.Error(), lxd.ImageTaken); known && lxd.IsFingerprint(fingerprint) {
			return fingerprint, nil
		}
		return "", fmt.Errorf("publish %q: %w", t.original.name(), err)
	}
	return lxd.StoredImage(operation)
}

package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// isRebuilt tells whether the server finished the marked rebuild, so that only the task was interrupted.
func isRebuilt(instance *api.Instance) bool {
	mark := MarkOf(instance)
	return mark.Job == rebuilding && mark.Source != instance.Config[baseImageKey]
}

// surveyRebuild looks for obstacles to a rebuild in advance, since the server only reports them once the instance is
// stopped.
func (in *Wish) surveyRebuild(ctx context.Context, catalog *lxd.Catalog, have *snapshot) error {
	found, u := have.instance, &have.upgrade
	info, err := in.client.Info(ctx)
	if err != nil {
		return err
	} else if !slices.Contains(info.APIExtensions, "instances_rebuild") {
		have.refusal = fmt.Errorf("it is due for a rebuild, which this server (version %s) cannot do; upgrade the server, or delete the instance and create it again",
			info.Environment.ServerVersion)
		return nil
	}
	have.missing = append(have.missing, u.from.missing...)
	if u.hasOldImage, err = catalog.Has(ctx, in.client, lxd.Path("images", found.Config[baseImageKey])); err != nil {
		return err
	}
	if have.contents, err = in.readContents(ctx); err != nil || u.target == "" {
		return err
	}
	image, err := lxd.Lookup[api.Image](ctx, catalog, in.client.In(u.from.localProject()), lxd.Path("images", u.target))
	if image != nil && image.Type != "" && (image.Type != found.Type || image.Architecture != found.Architecture) {
		have.refusal = fmt.Errorf("it is a %s on %s, and image %s is for a %s on %s; name another image",
			found.Type, found.Architecture, u.from.imageName(), image.Type, image.Architecture)
	}
	return err
}

// localProject is the project in which this server keeps the source's image, if that is not the instance's.
func (o origin) localProject() string {
	if o.imageName().server != "" {
		return ""
	}
	return o.text("project")
}

// guardRebuild refuses to lose anything but the root disk's files.
func (in *Wish) guardRebuild(plan *module.Plan, have snapshot, future *api.Instance) error {
	found := have.instance
	block := func(format string, values ...any) { plan.Blocked = append(plan.Blocked, fmt.Errorf(format, values...)) }
	if snapshots := have.contents.snapshots; len(snapshots) > 0 {
		block("the server cannot rebuild an instance that has snapshots, and it has %s; delete them first, or keep them in a backup", module.Abridge(snapshots))
	}
	if isProtectedAfter(found, future) {
		block("it is protected from deletion, and a rebuild deletes its files; unset %s first", protectionKey)
	}
	if found.Stateful {
		block("it has saved memory, which does not fit a new root disk; start it first")
	}
	for _, name := range slices.Sorted(maps.Keys(found.ExpandedDevices)) {
		if device, listed := in.devices[name]; found.ExpandedDevices[name]["type"] == "tpm" && (!listed || device != nil) {
			block("a rebuild erases the keys in the TPM %q; to lose them, give that device as null in devices", name)
		}
	}
	switch {
	case future.Ephemeral:
		return errors.New("it is ephemeral, so stopping it for a rebuild would delete it; set ephemeral to false, or delete it and create it again")
	case in.lastingConfig()[baseImageKey] != "":
		return errors.New("config sets " + baseImageKey + ", so every run would rebuild it; drop that key, or set ignore_volatile_options")
	}
	return nil
}

func (in *Wish) rebuildStep(have snapshot) module.Step {
	found, u := have.instance, have.upgrade
	return module.Step{
		Action: "rebuild", Do: func(ctx context.Context) error { return in.rebuild(ctx, found, u) },
		Changes: []module.Change{
			module.Changed(describeImage(found, u), u.from.imageName().String(), "instance", "image"),
			module.Changed("its present files", "erased, and filled from the image", "instance", "root_disk"),
		},
	}
}

// imageSteps returns the steps that come before all others, so that nothing is stopped for an image that cannot be
// downloaded.
func (in *Wish) imageSteps(have snapshot) (steps []module.Step) {
	found, u, wanted := have.instance, have.upgrade, have.upgrade.from.imageName()
	if found == nil || in.State == Absent {
		return nil
	}
	if isRebuilt(found) {
		steps = append(steps, module.Step{Action: "finish_rebuild", Do: in.finishRebuild, Changes: []module.Change{module.Changed("unfinished", "finished", "instance", "rebuild")}})
	}
	switch {
	case u.due && u.isRemote() && in.fetched == "":
		steps = append(steps, module.Step{Action: "fetch_image", Do: func(ctx context.Context) error { return in.fetch(ctx, found, u.from) }})
	// Without this, the next build under the new name would look like another image.
	case !u.due && in.mayRebuild() && (u.current || u.isSame()) && (!u.recorded || !u.isSame()):
		steps = append(steps, module.Step{
			Action: "record_source", Changes: []module.Change{module.Changed(describeImage(found, upgrade{}), wanted.String(), "instance", "image")},
			Do: func(ctx context.Context) error {
				return lxd.Edit(ctx, in.client, in.path(), false, func(now *api.Instance) (any, error) {
					if base := now.Config[baseImageKey]; base != found.Config[baseImageKey] || provenanceOf(now, base).imageName == wanted {
						return nil, nil
					}
					return now.Writable(), in.recordSource(ctx, now, wanted, now.Config)
				}, in.write)
			},
		})
	}
	return steps
}

// fetch has the server download the image. If the server did not have it before, it is marked as only cached.
func (in *Wish) fetch(ctx context.Context, found *api.Instance, from origin) error {
	known, err := in.client.Names(ctx, lxd.Path("images"))
	if err != nil {
		return module.Refused(err)
	}
	source := maps.Clone(from.source)
	source["image_type"] = found.Type
	fingerprint, err := in.client.PullImage(ctx, source)
	if err != nil {
		return fmt.Errorf("%s: %w", from.imageName(), err)
	}
	if !slices.Contains(known, fingerprint) {
		err = lxd.Edit(ctx, in.client, lxd.Path("images", fingerprint), true, func(image *api.Image) (any, error) {
			if lxd.IsOnlyCached(image) || len(image.Aliases) > 0 {
				return nil, nil
			}
			image.Properties = lxd.MergeConfig(image.Properties, map[string]string{lxd.CacheProperty: lxd.CacheMark(image)})
			return image.Writable(), nil
		}, in.write)
	}
	if err != nil {
		return err
	}
	if in.fetched = fingerprint; fingerprint == found.Config[baseImageKey] {
		return module.Replan("the image is the one that it has")
	}
	return nil
}

// rebuild leaves a mark first, since the server removes the old files before it unpacks the new ones.
func (in *Wish) rebuild(ctx context.Context, before *api.Instance, u upgrade) error {
	now, err := in.read(ctx)
	if err != nil {
		return module.Refused(err)
	} else if now == nil || !now.CreatedAt.Equal(before.CreatedAt) || now.Config[baseImageKey] != before.Config[baseImageKey] || stateOf(now) != Stopped {
		return module.Conflict(errors.New("somebody else has changed it meanwhile; run the task again"))
	}
	earlier := MarkOf(now)
	mark := Mark{Job: rebuilding, Source: now.Config[baseImageKey], Running: isLive(before) || wasInterrupted(before), image: u.from.imageName()}
	// An instance that a crash has left without files cannot be edited, and has the mark already.
	if err := SetMark(ctx, in.client, in.Name, mark); err != nil && (earlier.Job != rebuilding || !lxd.IsServersWord(err)) {
		return err
	}
	source := module.Data{"type": "image", "fingerprint": cmp.Or(in.fetched, u.target)}.Put("project", u.from.localProject())
	err = in.write(ctx, lxd.Request{Method: http.MethodPost, Path: in.path("rebuild"), Body: module.Data{"source": source}})
	switch {
	case err == nil:
		return module.Partial(in.finishRebuild(ctx))
	// If the server rejected the request, the files are untouched and the earlier mark is put back.
	case api.StatusErrorCheck(err) && SetMark(ctx, in.client, in.Name, earlier) == nil:
		return err
	}
	return module.Partial(fmt.Errorf("%w; it is stopped and its files may be gone, so mend the cause and run the task again", err))
}

// wasInterrupted tells whether the instance was running before a rebuild that was cut short.
func wasInterrupted(instance *api.Instance) bool {
	return instance != nil && MarkOf(instance).Job == rebuilding && MarkOf(instance).Running && !MarkOf(instance).inherited
}

// finishRebuild brings the settings in line with the new image, and takes the mark off.
func (in *Wish) finishRebuild(ctx context.Context) error {
	var old string
	err := lxd.Edit(ctx, in.client, in.path(), false, func(now *api.Instance) (any, error) {
		mark := MarkOf(now)
		if mark.Job != rebuilding {
			return nil, nil
		}
		want := now.Writable()
		old, want.Config = mark.Source, lxd.MergeConfig(now.Config, nil)
		// The server has replaced the image's keys, also those that the task gives.
		maps.Copy(want.Config, in.ownImageKeys())
		delete(want.Config, lxd.MarkKey)
		delete(want.Config, lxd.RestartKey)
		if err := in.renewDefaults(ctx, now, old, want.Config); err != nil {
			return nil, err
		}
		return want, in.recordSource(ctx, now, mark.image, want.Config)
	}, in.write)
	if err != nil || old == "" {
		return err
	}
	return module.Partial(in.dropCached(ctx, old))
}

func (in *Wish) ownImageKeys() map[string]string {
	keys := maps.Clone(in.config)
	maps.DeleteFunc(keys, func(key, _ string) bool { return !strings.HasPrefix(key, "image.") })
	return keys
}

// dropCached deletes an image that was only downloaded for rebuilds, once no instance has it, so that daily builds do not pile up.
func (in *Wish) dropCached(ctx context.Context, fingerprint string) error {
	image, err := lxd.Find[api.Image](ctx, in.client, lxd.Path("images", fingerprint))
	if image == nil || image.Cached || !lxd.IsOnlyCached(image) {
		return err
	}
	instances, err := lxd.ListAs[api.Instance](ctx, in.client, "instances")
	if err == nil && !slices.ContainsFunc(instances, func(other *api.Instance) bool { return other.Config[baseImageKey] == fingerprint }) {
		_, err = in.client.Write(ctx, lxd.Request{Method: http.MethodDelete, Path: lxd.Path("images", fingerprint)})
	}
	if lxd.IsServersWord(err) {
		return nil // Another rebuild may have been faster, and the instance must start either way.
	}
	return err
}

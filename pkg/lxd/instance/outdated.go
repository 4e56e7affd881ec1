package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"golang.org/x/sync/errgroup"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/upstream"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// upgrade compares an instance's image with the one that the task names. The zero value means that nothing is known.
type upgrade struct {
	from origin
	// was is the name under which the instance got its image, or zero if unknown. recorded means that it comes from the
	// record on the instance itself.
	was      imageName
	recorded bool
	// current and outdated are both false if it is unknown whether the task's name refers to the instance's image.
	current, outdated bool
	// pinned means that the task names a fingerprint.
	pinned bool
	// target is the fingerprint of the named image, if this server has that.
	target string
	// due means that the task rebuilds the instance. hasOldImage is only looked up in that case.
	due, hasOldImage bool
}

// isOther tells whether the task names another image, and not just a newer build of the same.
func (u upgrade) isOther() bool {
	return !u.current && (u.pinned && u.outdated || u.was.name != "" && u.was.name != u.from.imageName().name)
}

// isSame tells whether the task names the image as it was named when the instance got it.
func (u upgrade) isSame() bool { return u.was.name != "" && u.was == u.from.imageName() }

func (u upgrade) isRemote() bool { return u.from.imageName().server != "" }

func (in *Wish) mayRebuild() bool { return in.Rebuild == onSourceChange || in.Rebuild == onImageChange }

// judgeImage compares the instance's image with the task's source.
func (in *Wish) judgeImage(ctx context.Context, catalog *lxd.Catalog, found *api.Instance) (u upgrade, err error) {
	if in.Source == nil {
		return u, nil
	}
	if u.from.source, err = parseSource(in.Source); err == nil && u.from.text("type") == "image" {
		err = in.findImage(ctx, catalog, &u.from)
	}
	// Without rebuild the source is not needed, so a fault in it is no reason to fail.
	if _, lost := errors.AsType[*httpguard.Error](err); err != nil && !lost && !in.mayRebuild() {
		return upgrade{}, nil
	}
	base := found.Config[baseImageKey]
	if err != nil || u.from.imageName().name == "" || base == "" {
		return u, err
	}
	if u.was = provenanceOf(found, base).imageName; isRebuilt(found) {
		u.was = MarkOf(found).image
	}
	u.recorded = u.was.name != ""

	name := u.from.imageName().name
	switch u.pinned = u.from.text("fingerprint") != "" || u.isRemote() && lxd.IsFingerprint(name); {
	case u.pinned:
		u.current = strings.HasPrefix(base, name)
		if u.outdated = !u.current; !u.isRemote() {
			u.target = name
		}
	case u.isRemote():
		if err = in.judgeRemote(ctx, found, &u); api.StatusErrorCheck(err) && !in.mayRebuild() {
			err = nil // A client need not be allowed to list the images.
		}
	default:
		u.target = u.from.fingerprint
		u.current, u.outdated = u.target == base, u.target != base && u.target != ""
	}
	// Once the server has downloaded the image, its fingerprint decides.
	if in.fetched != "" {
		u.target, u.current, u.outdated = in.fetched, in.fetched == base, in.fetched != base
	}
	u.outdated = u.outdated || u.isOther()
	u.due = in.Rebuild == onImageChange && u.outdated || in.Rebuild == onSourceChange && u.isOther()
	return u, err
}

// judgeRemote compares the instance's image with a remote one, using the server's records of its downloads. It asks the
// image server only if the answer may decide a rebuild.
func (in *Wish) judgeRemote(ctx context.Context, found *api.Instance, u *upgrade) error {
	images, err := lxd.ListAs[api.Image](ctx, in.client, "images")
	if err != nil {
		return err
	}
	base, wanted, since := found.Config[baseImageKey], u.from.imageName(), found.CreatedAt
	if id := found.Config["image.id"]; !u.recorded && isOCI(found) && id != "" {
		u.was = newImageName(wanted.server, "oci", id)
	}
	if at := slices.IndexFunc(images, func(image *api.Image) bool { return image.Fingerprint == base }); at >= 0 {
		if since = images[at].UploadedAt; !u.recorded && images[at].UpdateSource != nil {
			u.was = downloadedAs(images[at])
		}
	}
	u.outdated = slices.ContainsFunc(images, func(image *api.Image) bool {
		return image.Fingerprint != base && image.Type == found.Type && image.UploadedAt.After(since) && downloadedAs(image) == wanted
	})
	if !in.mayRebuild() || in.Rebuild == onSourceChange && u.isSame() || in.fetched != "" {
		return nil
	}
	switch builds, err := in.askUpstream(ctx, found, u.from, u.from.text("alias")); {
	case err == nil:
		u.current = slices.Contains(builds, base)
		// The server only records the first name under which an image was requested. That may be another alias for the
		// task's image.
		if u.outdated = !u.current; !u.recorded && u.isOther() && in.mayBeSynonym(ctx, found, u, builds) {
			u.was = imageName{}
		}
	case errors.Is(err, upstream.ErrNoImage) && u.isOther():
		u.from.missing = append(u.from.missing, fmt.Errorf("image %s: %w; check the name", wanted, err))
	case in.Rebuild == onSourceChange && !u.recorded:
		u.was = imageName{} // Without an answer, the old name may be another alias for the same image.
	case u.isOther() || in.Rebuild == onSourceChange:
		// The daemon may reach an image server that this host cannot. Trying is safe, since the download precedes any
		// change.
	default:
		return fmt.Errorf("cannot ask for the newest build of image %s: %w; this host must reach that server, "+
			"or else let lxd_image keep the image up to date, and name its alias in source", wanted, err)
	}
	return nil
}

// mayBeSynonym tells whether the instance's old image name may be another alias for these builds. It is false only if the
// image server says that it is not.
func (in *Wish) mayBeSynonym(ctx context.Context, found *api.Instance, u *upgrade, builds []string) bool {
	others, err := in.askUpstream(ctx, found, u.from, u.was.name)
	if err != nil {
		return !errors.Is(err, upstream.ErrNoImage)
	}
	return slices.ContainsFunc(others, func(build string) bool { return slices.Contains(builds, build) })
}

func downloadedAs(image *api.Image) imageName {
	from := lxd.SourceOf(image)
	if from == nil {
		return imageName{}
	}
	from["type"] = "image"
	return origin{source: from}.imageName()
}

// askUpstream asks the image server which builds an alias stands for. The answer is cached, and a fleet's instances share
// it.
func (in *Wish) askUpstream(ctx context.Context, found *api.Instance, from origin, alias string) ([]string, error) {
	question := upstream.Question{
		Server: from.text("server"), Protocol: from.text("protocol"), Certificate: from.text("certificate"), Project: from.text("project"),
		Alias: alias, Type: found.Type, Architecture: found.Architecture,
	}
	if in.answers[alias] == nil {
		builds, err := module.Remember(ctx, fmt.Sprint(question), func() ([]string, error) { return upstream.Ask(ctx, question, in.client.Patience()) })
		in.answers[alias] = func() ([]string, error) { return builds, err }
	}
	return in.answers[alias]()
}

// imageWarnings says what the task leaves undone about the image.
func (in *Wish) imageWarnings(found *api.Instance, u upgrade) []string {
	wanted := u.from.imageName()
	switch {
	case wanted.name == "" || u.current:
	case u.due && isOCI(found) && !u.hasOldImage && len(provenanceOf(found, found.Config[baseImageKey]).defaults) == 0:
		return []string{"its old image is gone, so its environment and oci keys cannot be told from yours, and all stay; unset those that the new image should give"}
	case u.due:
	case u.isOther():
		return []string{fmt.Sprintf("it was made from %s, and source names %s; to replace its root disk, set rebuild to on_source_change", describeImage(found, u), wanted)}
	case found.Config[baseImageKey] == "":
		if in.mayRebuild() {
			return []string{"it was not made from an image, and is never rebuilt; drop rebuild, or delete it and create it again"}
		}
	case u.was.name != "" && !u.isSame() && (u.recorded || in.mayRebuild()) && !u.pinned:
		return []string{fmt.Sprintf("it was made from %s, and source names the same alias on another server; to rebuild it from there, set rebuild to on_image_change once", u.was)}
	case in.Rebuild == onSourceChange && !u.isSame():
		return []string{fmt.Sprintf("nothing records under which name it got its image, so it is not known whether %s is another one; "+
			"to rebuild it from that, set rebuild to on_image_change once", wanted)}
	}
	return nil
}

func describeImage(found *api.Instance, u upgrade) string {
	if u.was.name == "" {
		return fmt.Sprintf("image %.12s", found.Config[baseImageKey])
	}
	return u.was.String()
}

// lookUpImageMeanwhile starts to read the task's image into a catalog, beside the requests for the instance. The
// function that it returns waits for that. It fails only for a lost server, since the survey meets other errors again.
func (in *Wish) lookUpImageMeanwhile(ctx context.Context) func() (*lxd.Catalog, error) {
	catalog := new(lxd.Catalog)
	var lookup errgroup.Group
	source, _ := parseSource(in.Source)
	if from := (origin{source: source}); from.text("type") == "image" && in.State != Absent && !module.InPreview(ctx) {
		lookup.Go(func() error { return module.Guard(func() error { return in.findImage(ctx, catalog, &from) }) })
	}
	return func() (*lxd.Catalog, error) {
		if lost, ok := errors.AsType[*httpguard.Error](lookup.Wait()); ok {
			return nil, lost
		}
		return catalog, nil
	}
}

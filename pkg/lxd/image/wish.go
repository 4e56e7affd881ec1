// Package image manages the images of an LXD or Incus server.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one image.
type Wish struct {
	project, state     string
	path, rootfs       string
	givenSource        any
	imageType          string
	fingerprint        string
	aliases            []string
	purgeAliases       bool
	public, autoUpdate *bool
	description        *string
	givenProperties    map[string]any
	profiles           []string
	original           original

	run        *module.Run
	client     *lxd.Client
	label      string
	source     source
	properties map[string]string
	// hashed means that fingerprint was computed from the files.
	hashed bool
	// fetched is the fingerprint of the image that this run brought in.
	fetched string
	// registries are the names under which the daemon knows the source's image server.
	registries []string
	// identified means that the files are hashed and the source resolved.
	identified bool
	// borrows lets an image that is given by its fingerprint be copied from the default project.
	borrows bool
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "state", Into: &t.state, Default: object.Present, Choices: []any{object.Present, object.Absent},
				Doc: "Whether the image should exist. Deleting it deletes its aliases, and does not harm the instances that were made from it. " +
					"A deletion is refused if O(aliases) means another image than the other options do."},
			{Name: "path", Into: &t.path, Type: argspec.Path,
				Doc: "An image file on the host that runs the module: a unified tarball, or with O(rootfs) the metadata tarball."},
			{Name: "rootfs", Into: &t.rootfs, Type: argspec.Path, Doc: "The root file system of a split image. A qcow2 file makes it an image for virtual machines."},
			{Name: "source", Into: &t.givenSource, Doc: "An image for the server to download. Either a name such as V(images:debian/12), or a map of " +
				"C(server), C(protocol), C(alias) or C(fingerprint), and if needed C(certificate), C(project) and C(secret).\n\n" +
				"An alias is downloaded once. O(auto_update) has the server follow it afterwards."},
			{Name: "instance", Into: &t.original.instance, Doc: "A stopped instance to publish as the image, or with O(snapshot) the instance that has the snapshot.\n\n" +
				"An instance is published again if it has run since the last time, and a snapshot if it has been taken again. " +
				"If the instance or the snapshot is deleted, the last image stays."},
			{Name: "snapshot", Into: &t.original.snapshot, Selects: "name the snapshot, or leave the option out", Doc: "The snapshot of O(instance) to publish. The instance may be running."},
			{Name: "type", Into: &t.imageType, Default: "container", Choices: []any{"container", "virtual-machine"}, Doc: "Which image the alias in O(source) stands for."},
			{Name: "fingerprint", Into: &t.fingerprint, Selects: "give the fingerprint, or leave the option out",
				Doc: "The image's fingerprint, or at least its first 12 digits. " +
					"Alone, it picks an existing image. With O(path) it is the expected checksum, and the file is read only if the server lacks the image."},
			{Name: "aliases", Into: &t.aliases, Aliases: []string{"alias"}, Doc: "Names that must point at the image. One that points at another image is moved, and that image is kept.\n\n" +
				"Without O(path), O(source), O(instance) and O(fingerprint), they pick an existing image."},
			{Name: "purge_aliases", Into: &t.purgeAliases, Default: false, Doc: "Delete the image's aliases that O(aliases) does not list."},
			{Name: "description", Into: &t.description, Verbatim: true, TakesMasks: true, Doc: "Free text about the image."},
			{Name: "properties", Into: &t.givenProperties, TakesMasks: true,
				Doc: "Properties to set. Those that are not listed stay, and an empty or null value removes one. Quote a version such as V(22.10)."},
			{Name: "profiles", Into: &t.profiles, Doc: "All the profiles that a new instance gets from the image, unless it is given its own. The server keeps no order."},
			{Name: "public", Into: &t.public, Doc: "Whether untrusted clients may download the image."},
			{Name: "auto_update", Into: &t.autoUpdate, Doc: "Whether the server replaces the image when its source has a newer one."},
			lxd.ProjectOption(&t.project),
		},
		MutuallyExclusive: [][]string{{"path", "source"}, {"fingerprint", "source"}, {"instance", "path"}, {"instance", "source"}, {"instance", "fingerprint"}},
		RequiredOneOf:     [][]string{{"path", "source", "fingerprint", "aliases", "instance"}},
		RequiredBy:        map[string][]string{"rootfs": {"path"}, "snapshot": {"instance"}},
	}
}

func (t *Wish) Check(run *module.Run) error {
	t.run = run
	if err := t.parse(); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.client = client.In(t.project)
	t.project = t.client.Project
	return imageJob{module.NewJob(t.run, t), t}
}

// imageJob identifies the image before the job takes its locks, because the locks are named after the image.
type imageJob struct {
	module.Job
	wish *Wish
}

func (j imageJob) Converge(ctx context.Context) error {
	if err := j.wish.identify(ctx); err != nil {
		return fmt.Errorf("%s: %w", j.wish, err)
	}
	return j.Job.Converge(ctx)
}

// Scrub implements module.Scrubber.
func (t *Wish) Scrub(err error) error {
	return lxd.Scrub(err, t.properties, map[string]string{"secret": t.source.text("secret")})
}

func (t *Wish) parse() (err error) {
	if t.purgeAliases && slices.ContainsFunc(t.aliases, func(alias string) bool { return strings.TrimSpace(alias) == "" }) {
		return errors.New("aliases has a blank entry, as from an empty variable, and purge_aliases would delete the alias that was meant; " +
			"give the name, or write [] to delete all aliases")
	}
	var aliases []string
	for _, alias := range t.aliases {
		if alias = strings.TrimSpace(alias); alias != "" && !slices.Contains(aliases, alias) {
			aliases = append(aliases, alias)
		}
	}
	t.aliases = aliases
	t.source, err = parseSource(t.givenSource)
	t.fingerprint = strings.ToLower(strings.TrimSpace(cmp.Or(t.fingerprint, t.source.text("fingerprint"))))
	t.label = cmp.Or(append(slices.Clone(aliases), t.source.text("alias"), t.path, t.fingerprint, t.original.name())...)
	t.profiles = object.Set(t.profiles)
	switch err = cmp.Or(err, t.original.check()); {
	case err != nil:
		return err
	case t.label == "":
		return errors.New("nothing says which image is meant; give path, source, instance, fingerprint or aliases")
	case t.fingerprint != "" && !lxd.IsFingerprint(t.fingerprint):
		return fmt.Errorf("fingerprint %q is not valid; give 12 to 64 hexadecimal digits", t.fingerprint)
	}
	properties, err := lxd.ParseConfig("properties", t.givenProperties)
	t.properties = map[string]string{}
	maps.Copy(t.properties, properties)
	return err
}

// identify learns the fingerprint of a file, or the server behind a source.
func (t *Wish) identify(ctx context.Context) (err error) {
	if t.identified {
		return nil
	}
	t.identified = true
	if t.path != "" && t.fingerprint == "" {
		t.fingerprint, err = t.hashFiles(ctx)
		if t.hashed = err == nil; errors.Is(err, lxd.ErrNoFile) && t.state == object.Present {
			return nil // the plan says so, as an earlier task may bring the file
		}
	}
	if t.source != nil {
		err = t.source.resolve(ctx, t.client, t.imageType)
		if alias := t.source.text("alias"); t.fingerprint == "" && lxd.IsFingerprint(alias) {
			t.fingerprint = alias
		}
	}
	return err
}

func (t *Wish) String() string { return lxd.Describe("image", t.label, t.project) }

// Locks leaves the project out, because projects share image files, and may share aliases.
func (t *Wish) Locks() []string {
	server := t.client.In(api.ProjectDefaultName)
	locks := []string{server.LockName(lxd.Path("images", cmp.Or(t.fingerprint, t.source.text("alias"), t.original.name())))}
	for _, alias := range t.aliases {
		locks = append(locks, server.LockName(aliasPath(alias)))
	}
	return locks
}

func aliasPath(alias string) string { return lxd.Path("images", "aliases", alias) }

package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/upstream"
)

const baseImageKey = "volatile.base_image"

func isOCI(instance *api.Instance) bool { return instance.Config["image.type"] == "oci" }

// imageName is an image as a task names it. The server field is empty for a local image, and never holds credentials.
type imageName struct{ server, name string }

func newImageName(server, protocol, name string) imageName {
	if protocol == "oci" {
		repository, reference := upstream.SplitReference(name)
		if name = strings.TrimPrefix(repository, "library/"); strings.Contains(reference, ":") {
			name += "@" + reference
		} else {
			name += ":" + reference
		}
	}
	return imageName{lxd.WithoutCredentials(strings.TrimRight(server, "/")), name}
}

// imageName is zero unless the source names an image.
func (o origin) imageName() imageName {
	switch server := cmp.Or(o.text("server"), o.text("image_registry")); {
	case o.text("type") != "image":
	case o.text("fingerprint") != "":
		return newImageName(server, "", o.text("fingerprint"))
	case o.text("alias") != "":
		return newImageName(server, o.text("protocol"), o.text("alias"))
	}
	return imageName{}
}

func (n imageName) String() string {
	if n.server == "" {
		return strconv.Quote(n.name)
	}
	return fmt.Sprintf("%q from %s", n.name, n.server)
}

// provenance records the name under which a task asked for an instance's image. The server only keeps the fingerprint, which
// cannot distinguish another image from a newer build of the same one.
type provenance struct {
	imageName
	fingerprint string
	// defaults holds a digest of each setting that an OCI image has given the instance.
	defaults map[string]string
}

// provenanceOf reads the record. It returns zero if the record is for another fingerprint, since other tools rebuild
// instances too.
func provenanceOf(instance *api.Instance, fingerprint string) provenance {
	fields, _ := url.ParseQuery(instance.Config[lxd.SourceKey]) // what cannot be read is no record
	if fingerprint == "" || fields.Get("fingerprint") != fingerprint {
		return provenance{}
	}
	record := provenance{imageName{fields.Get("server"), fields.Get("name")}, fingerprint, map[string]string{}}
	for key := range fields {
		if strings.Contains(key, ".") {
			record.defaults[key] = fields.Get(key)
		}
	}
	return record
}

func (p provenance) encode() string {
	fields := url.Values{"name": {p.name}, "fingerprint": {p.fingerprint}}
	if p.server != "" {
		fields.Set("server", p.server)
	}
	for key, digest := range p.defaults {
		fields.Set(key, digest)
	}
	return fields.Encode()
}

// valueDigest does not depend on how the server has quoted a command.
func valueDigest(value string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(value))))
}

func digests(values map[string]string) map[string]string {
	all := make(map[string]string, len(values))
	for key, value := range values {
		all[key] = valueDigest(value)
	}
	return all
}

// recordSource notes in a configuration that the instance's present image was asked for under a name.
func (in *Wish) recordSource(ctx context.Context, now *api.Instance, name imageName, config map[string]string) error {
	base := now.Config[baseImageKey]
	record := provenance{name, base, provenanceOf(now, base).defaults}
	if isOCI(now) && len(record.defaults) == 0 {
		defaults, err := in.readDefaults(ctx, base)
		if record.defaults = digests(defaults); err != nil {
			return err
		}
	}
	config[lxd.SourceKey] = record.encode()
	return nil
}

// readDefaults gives the settings that the server copies from an OCI image into a new instance. They are nil if the image is gone, or of another kind.
func (in *Wish) readDefaults(ctx context.Context, fingerprint string) (defaults map[string]string, err error) {
	image, err := lxd.Find[api.Image](ctx, in.client, lxd.Path("images", fingerprint))
	if image == nil || image.Properties["type"] != "oci" {
		return nil, err
	}
	var spec struct {
		Process struct {
			Env, Args []string
			Cwd       string
			User      struct{ UID, GID int }
		}
	}
	// The metadata comes first in the export, so the download can stop before the image's files.
	err = in.client.ReadExport(ctx, lxd.Path("images", fingerprint, "export"), func(body io.Reader, contentType string) error {
		_, parameters, _ := mime.ParseMediaType(contentType) // without a boundary there is no part
		metadata, err := multipart.NewReader(body, parameters["boundary"]).NextPart()
		if err != nil {
			return err
		}
		config, err := lxd.ReadFromArchive(ctx, metadata, "config.json")
		if err != nil {
			return err
		}
		return json.Unmarshal(config, &spec)
	})
	if err != nil {
		return nil, fmt.Errorf("read the settings of image %.12s: %w", fingerprint, err)
	}
	process := spec.Process
	defaults = map[string]string{
		"oci.entrypoint": strings.Join(process.Args, " "), "oci.cwd": process.Cwd, "oci.uid": strconv.Itoa(process.User.UID), "oci.gid": strconv.Itoa(process.User.GID),
	}
	for _, variable := range process.Env {
		name, value, _ := strings.Cut(variable, "=")
		defaults["environment."+name] = value
	}
	return defaults, nil
}

// renewDefaults swaps the settings of the old OCI image for those of the new one, which a rebuild does not do by itself.
// What the task, a profile or anybody else has set stays.
func (in *Wish) renewDefaults(ctx context.Context, now *api.Instance, old string, config map[string]string) error {
	stale := provenanceOf(now, old).defaults
	if len(stale) == 0 {
		defaults, err := in.readDefaults(ctx, old)
		if stale = digests(defaults); err != nil {
			return err
		}
	}
	maps.DeleteFunc(config, func(key, value string) bool { return in.config[key] == "" && stale[key] == valueDigest(value) })
	if !isOCI(now) {
		return nil
	}
	fresh, err := in.readDefaults(ctx, now.Config[baseImageKey])
	if err != nil {
		return err
	}
	profiles, _, err := fromProfiles(ctx, new(lxd.Catalog), in.client, now.Profiles, nil)
	for key, value := range fresh {
		// Without the oci keys the server starts the command that the image names.
		if _, given := in.config[key]; strings.HasPrefix(key, "environment.") && !given && config[key]+profiles.Config[key] == "" && value != "" {
			config[key] = value
		}
	}
	return err
}

package lxd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// publicRemote returns an image server that is built into the lxc or incus client.
func publicRemote(name string, server Flavour) *Remote {
	address := map[string]string{
		"images":               "https://images.lxd.canonical.com",
		"ubuntu":               "https://cloud-images.ubuntu.com/releases/",
		"ubuntu-daily":         "https://cloud-images.ubuntu.com/daily/",
		"ubuntu-minimal":       "https://cloud-images.ubuntu.com/minimal/releases/",
		"ubuntu-minimal-daily": "https://cloud-images.ubuntu.com/minimal/daily/",
	}[name]
	if name == "images" && server == Incus {
		address = "https://images.linuxcontainers.org"
	}
	if address == "" {
		return nil
	}
	return &Remote{Addr: address, Protocol: "simplestreams", Public: true}
}

// ResolveImageSource completes an image source in place. It expands an alias such as
// images:debian/12, and spells the protocol as this server wants it.
func (c *Client) ResolveImageSource(ctx context.Context, source map[string]any) error {
	alias, _ := source["alias"].(string)
	name, image, short := strings.Cut(alias, ":")
	if !short && source["server"] == nil {
		return nil
	}
	kind, err := c.Kind(ctx)
	if err != nil {
		return err
	}
	if source["server"] == nil && source["image_registry"] == nil {
		// The configuration of the server's own client is preferred, since it names an image server that suits it. For a
		// built-in name on LXD, the built-in address wins, as in lxc. Old versions of lxc saved an address that no longer
		// serves LXD.
		remote, err := kind.FindRemote(name)
		if public := publicRemote(name, kind); public != nil && (kind == LXD || remote == nil || !slices.Contains(kind.ownConfigDirs(), remote.dir)) {
			remote = public
		} else if errors.Is(err, ErrUnknownRemote) {
			return nil // a local alias may hold a colon
		} else if err != nil {
			return err
		}
		source["alias"] = image
		if strings.HasPrefix(remote.Addr, "unix:") {
			return nil
		}
		source["server"] = remote.Address()
		setDefault(source, "protocol", remote.Protocol)
		setDefault(source, "certificate", remote.ServerCert())
		setDefault(source, "project", remote.Project)
	}
	if source["server"] != nil {
		setDefault(source, "mode", "pull")
		if protocol := source["protocol"]; protocol == nil || protocol == string(LXD) || protocol == string(Incus) {
			source["protocol"] = string(kind)
		}
	}
	return nil
}

func setDefault(source map[string]any, key, value string) {
	if source[key] == nil && value != "" {
		source[key] = value
	}
}

// SourceOf gives the source from which the server has downloaded an image, as an option and without credentials. It is nil if there is no record.
func SourceOf(image *api.Image) module.Data {
	from := image.UpdateSource
	if from == nil || from.Alias == "" {
		return nil
	}
	source := module.Data{"alias": from.Alias}
	if from.ImageRegistry != "" {
		return source.Put("image_registry", from.ImageRegistry)
	}
	//nolint:staticcheck // Only the newest LXD has registries instead.
	return source.Put("server", WithoutCredentials(from.Server)).Put("protocol", from.Protocol).Put("certificate", from.Certificate)
}

// IsFingerprint tells whether text is enough of a SHA-256 fingerprint to stand for it.
func IsFingerprint(text string) bool {
	return len(text) >= 12 && len(text) <= 64 && strings.Trim(text, "0123456789abcdef") == ""
}

// PullImage has the server download an image, and returns the fingerprint. The server fetches nothing if it has the image already.
func (c *Client) PullImage(ctx context.Context, source map[string]any) (string, error) {
	// Without the empty list, the server resets public, auto_update and profiles of an image that it has. A new one gets the default profile either way.
	operation, err := c.Write(ctx, Request{Method: http.MethodPost, Path: Path("images"), Body: map[string]any{"source": source, "profiles": []string{}}})
	if err == nil {
		return StoredImage(operation)
	}
	// If Incus 6.0 has the image already, it fails because that image's own aliases exist.
	if alias, known := strings.CutPrefix(err.Error(), AliasTaken); known {
		var entry api.ImageAliasesEntry
		err := c.Get(ctx, Path("images", "aliases", alias), &entry)
		return entry.Target, err
	}
	if Untrusted.In(err) {
		err = fmt.Errorf("%w; if that server is self-signed, give its certificate in source.certificate", err)
	}
	return "", err
}

// StoredImage gives the fingerprint of the image that a job has brought in.
func StoredImage(job *api.Operation) (string, error) {
	if job != nil {
		if fingerprint, _ := job.Metadata["fingerprint"].(string); IsFingerprint(fingerprint) {
			return fingerprint, nil
		}
	}
	return "", errors.New("the server did not say which image it stored; run the task again")
}

// CacheProperty marks an image that was downloaded only for a rebuild. The API has no way to set the server's own cached
// flag.
const CacheProperty = "brisk.cached"

// IsOnlyCached tells whether an image is on the server only because an instance was made from it.
func IsOnlyCached(image *api.Image) bool {
	return (image.Cached || image.Properties[CacheProperty] == CacheMark(image)) && len(image.Aliases) == 0
}

// CacheMark returns the value of CacheProperty for an image. It is specific to that image, because properties pass to copies
// and to published instances.
func CacheMark(image *api.Image) string {
	return strconv.FormatInt(image.UploadedAt.UnixNano(), 10) + "-" + image.Fingerprint
}

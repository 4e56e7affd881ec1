package lxd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// publicRemote knows the image servers that the clients know without configuration.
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
		// The server's own client knows best which image server suits it. lxc ignores what its file says of a built-in name,
		// and an old one has written an address there that no longer serves LXD.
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

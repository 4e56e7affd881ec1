package image

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// withSources returns the image with more sources recorded, and with no credentials among them.
func withSources(image api.Image, more ...string) api.Image {
	if sources := append(lxd.RecordedSources(image.Properties[lxd.SourcesProperty]), more...); len(sources) > 0 {
		image.Properties = maps.Clone(image.Properties)
		image.Properties[lxd.SourcesProperty] = strings.Join(sources, " ")
	}
	return image
}

// planCleanup removes credentials from the other images' source records too, since a task may never name those images again.
func (t *Wish) planCleanup(plan *module.Plan, have observation) {
	for _, image := range have.all {
		before, after := image.Properties[lxd.SourcesProperty], withSources(image).Properties[lxd.SourcesProperty]
		if own := have.image(); before != after && (own == nil || own.Fingerprint != image.Fingerprint) {
			plan.Add("update", func(ctx context.Context) error {
				return t.update(ctx, image.Fingerprint, func(image api.Image) (api.Image, error) { return withSources(image), nil })
			}, module.Changed(before, after, "other_images", image.Fingerprint, lxd.SourcesProperty))
		}
	}
}

// remembersCredentials tells whether the server's own record of an image's source holds credentials.
// No request can edit that record, and anybody can read that of a public image.
func remembersCredentials(image *api.Image) bool {
	return image.UpdateSource != nil && hasCredentials(image.UpdateSource.Server) //nolint:staticcheck // Only the newest LXD has registries instead.
}

func hasCredentials(address string) bool { return lxd.WithoutCredentials(address) != address }

var errWouldPublishCredentials = errors.New("the server has recorded its source with the credentials, and shows that record to anybody once the image is public; " +
	"leave it private, or delete it and bring it in from a file or by source.fingerprint")

// canPin tells whether the image can be downloaded by its fingerprint. The server does not record the source of such a
// download.
func (t *Wish) canPin() bool {
	return t.source.text("protocol") != "oci" && (t.autoUpdate == nil || !*t.autoUpdate)
}

// publishesCredentials tells whether the task makes an image public whose source URL holds credentials.
func (t *Wish) publishesCredentials() bool {
	return t.public != nil && *t.public && t.source.text("fingerprint") == "" && hasCredentials(t.source.text("server"))
}

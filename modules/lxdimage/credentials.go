package lxdimage

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// sourcesProperty lists where an image was downloaded from, as SERVER#IMAGE. It is written only when the
// server keeps no such record, as when it already had the image from elsewhere.
// Version 1.0.0 left the credentials in each server's URL.
const sourcesProperty = "brisk.sources"

// withoutCredentials also handles an address that is no valid URL, as a password with odd characters makes it.
func withoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if parsed, err := url.Parse(address); !isURL || err == nil && parsed.User == nil {
		return address
	}
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}

// recordedSources reads sourcesProperty, without any credentials.
func recordedSources(image *api.Image) (sources []string) {
	for entry := range strings.FieldsSeq(image.Properties[sourcesProperty]) {
		// The image's name may have an at sign of its own.
		if end := strings.LastIndex(entry, "#"); end >= 0 {
			entry = withoutCredentials(entry[:end]) + entry[end:]
		}
		if !slices.Contains(sources, entry) {
			sources = append(sources, entry)
		}
	}
	return sources
}

// withSources returns the image with more sources recorded, and with no credentials among them.
func withSources(image api.Image, more ...string) api.Image {
	if sources := append(recordedSources(&image), more...); len(sources) > 0 {
		image.Properties = maps.Clone(image.Properties)
		image.Properties[sourcesProperty] = strings.Join(sources, " ")
	}
	return image
}

// planCleanup takes credentials out of the other images' records, since no task may name those images again.
func (t *task) planCleanup(plan *module.Plan, have observation) {
	for _, image := range have.all {
		before, after := image.Properties[sourcesProperty], withSources(image).Properties[sourcesProperty]
		if own := have.image(); before != after && (own == nil || own.Fingerprint != image.Fingerprint) {
			plan.Add("update", func(ctx context.Context) error {
				return t.update(ctx, image.Fingerprint, func(image api.Image) (api.Image, error) { return withSources(image), nil })
			}, module.Changed(before, after, "other_images", image.Fingerprint, sourcesProperty))
		}
	}
}

// remembersCredentials tells whether the server's own record of an image's source holds credentials.
// No request can edit that record, and anybody can read that of a public image.
func remembersCredentials(image *api.Image) bool {
	return image.UpdateSource != nil && hasCredentials(image.UpdateSource.Server) //nolint:staticcheck // Only the newest LXD has registries instead.
}

func hasCredentials(address string) bool { return withoutCredentials(address) != address }

var errWouldPublishCredentials = errors.New("the server has recorded its source with the credentials, and shows that record to anybody once the image is public; " +
	"leave it private, or delete it and bring it in from a file or by source.fingerprint")

// canPin tells whether the image can be downloaded by its fingerprint, of which the server keeps no record.
func (t *task) canPin() bool {
	return t.source.text("protocol") != "oci" && (t.autoUpdate == nil || !*t.autoUpdate)
}

// publishesCredentials tells whether the task makes a download public that needs credentials.
func (t *task) publishesCredentials() bool {
	return t.public != nil && *t.public && t.source.text("fingerprint") == "" && hasCredentials(t.source.text("server"))
}

package lxd

import (
	"net/url"
	"slices"
	"strings"
)

// SourcesProperty lists where an image was downloaded from, as SERVER#IMAGE. It is written only when the
// server keeps no such record, as when it already had the image from elsewhere.
// Version 1.0.0 left the credentials in each server's URL.
const SourcesProperty = "brisk.sources"

// WithoutCredentials removes the login from an address, even if odd characters in the password make it an invalid URL.
func WithoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if parsed, err := url.Parse(address); !isURL || err == nil && parsed.User == nil {
		return address
	}
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}

// RecordedSources reads the value of SourcesProperty, without any credentials.
func RecordedSources(record string) (sources []string) {
	for entry := range strings.FieldsSeq(record) {
		// The image's name may have an at sign of its own.
		if end := strings.LastIndex(entry, "#"); end >= 0 {
			entry = WithoutCredentials(entry[:end]) + entry[end:]
		}
		if !slices.Contains(sources, entry) {
			sources = append(sources, entry)
		}
	}
	return sources
}

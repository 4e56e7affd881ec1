package storage

import (
	"cmp"
	"path"
	"strings"

	"github.com/beevik/etree"
)

// Source says where an image is: at Path, in Pool as Volume, or on a server that speaks Protocol, under Name.
type Source struct {
	Path           string
	Pool, Volume   string
	Protocol, Name string
}

// SourceOf reads a disk's <source> element, which may be nil.
func SourceOf(element *etree.Element) Source {
	if element == nil {
		return Source{}
	}
	attr := func(name string) string { return element.SelectAttrValue(name, "") }
	if attr("protocol") != "" {
		return Source{Protocol: attr("protocol"), Name: attr("name")}
	}
	return Source{Path: cmp.Or(attr("file"), attr("dev"), attr("dir")), Pool: attr("pool"), Volume: attr("volume")}
}

func (s Source) String() string {
	switch {
	case s.Volume != "":
		return s.Pool + "/" + s.Volume
	case s.Protocol != "":
		return s.Protocol + ":" + s.Name
	}
	return s.Path
}

// backingSource reads the name that an image's header gives: a path, rbd:POOL/IMAGE:OPTIONS, or a URL.
func backingSource(name string) Source {
	protocol, rest, found := strings.Cut(name, ":")
	if !found || path.IsAbs(name) {
		return Source{Path: name}
	}
	protocol, _, _ = strings.Cut(protocol, "+")
	if server, isURL := strings.CutPrefix(rest, "//"); isURL {
		_, rest, _ = strings.Cut(server, "/")
		rest, _, _ = strings.Cut(rest, "?")
	} else {
		// The options can hold a key.
		rest, _, _ = strings.Cut(rest, ":")
	}
	return Source{Protocol: protocol, Name: rest}
}

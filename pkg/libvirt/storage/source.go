package storage

import (
	"cmp"
	"encoding/json"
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

// backingSource reads the name that an image's header gives: a path, rbd:POOL/IMAGE:OPTIONS, a URL, or QEMU's options in JSON.
func backingSource(name string) Source {
	protocol, rest, found := strings.Cut(name, ":")
	switch {
	case !found || path.IsAbs(name):
		return Source{Path: name}
	case protocol == "file" || protocol == "host_device":
		return Source{Path: rest}
	case protocol == "json":
		return jsonSource(rest)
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

// jsonSource finds the innermost layer, which is spelled {"file": {"filename": …}} or {"file.filename": …}.
func jsonSource(text string) Source {
	var layer map[string]any
	_ = json.Unmarshal([]byte(text), &layer) // invalid JSON gives a source without a name
	options := map[string]string{}
	for layer != nil {
		inner, _ := layer["file"].(map[string]any)
		for key, value := range layer {
			if rest, nested := strings.CutPrefix(key, "file."); nested {
				if inner == nil {
					inner = map[string]any{}
				}
				inner[rest] = value
			} else if word, ok := value.(string); ok {
				options[key] = word
			}
		}
		layer = inner
	}
	if name := cmp.Or(options["filename"], options["url"]); name != "" {
		return backingSource(name)
	}
	return Source{
		Protocol: cmp.Or(options["driver"], "json"),
		Name:     path.Join(options["pool"], options["volume"], options["image"], options["path"], options["export"]),
	}
}

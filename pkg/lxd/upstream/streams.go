package upstream

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

type product struct {
	Aliases, Arch string
	// Version names are dates, so they sort by age.
	Versions map[string]struct{ Items map[string]map[string]any }
}

// streams reads a simplestreams server. The library's reader overlooks the files that are made for Incus.
func (a *asker) streams(ctx context.Context) (fingerprints []string, err error) {
	var index struct {
		Index map[string]struct{ Datatype, Path string }
	}
	if _, err := a.get(ctx, a.base.JoinPath("streams/v1/index.json"), "application/json", &index); err != nil {
		return nil, err
	}
	for _, stream := range index.Index {
		if stream.Datatype != "image-downloads" {
			continue
		}
		var catalog struct{ Products map[string]product }
		if _, err := a.get(ctx, a.base.JoinPath(stream.Path), "application/json", &catalog); err != nil {
			return nil, err
		}
		for _, each := range catalog.Products {
			if a.fits(each.Arch) && each.goesBy(a.Alias) {
				fingerprints = append(fingerprints, each.newest(a.Type)...)
			}
		}
	}
	return fingerprints, nil
}

func (p product) goesBy(name string) bool {
	return slices.ContainsFunc(strings.Split(p.Aliases, ","), func(alias string) bool { return name == alias || name == alias+"/"+p.Arch })
}

// newest gives the fingerprints of the latest version that has an image of the type.
func (p product) newest(instanceType string) (fingerprints []string) {
	isVM := instanceType == string(api.InstanceTypeVM)
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(p.Versions))) {
		for _, item := range p.Versions[version].Items {
			fileType, _ := item["ftype"].(string)
			for field, value := range item {
				// A split image's fingerprint is a combined hash in its metadata item. A single-file image's fingerprint is
				// its own hash.
				isSplit := strings.HasPrefix(field, "combined_") && strings.HasSuffix(field, "sha256")
				isDisk := strings.Contains(field, "img")
				if hash, _ := value.(string); hash != "" && (isSplit && isDisk == isVM || field == "sha256" && strings.HasSuffix(fileType, "_combined.tar.gz")) {
					fingerprints = append(fingerprints, hash)
				}
			}
		}
		if len(fingerprints) > 0 {
			break
		}
	}
	return fingerprints
}

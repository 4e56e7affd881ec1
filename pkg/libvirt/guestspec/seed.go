package guestspec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
)

// SeedImages lists where the seed may be. A new one goes to the first, and the others let it stay when the disks are reordered.
func (s *Spec) SeedImages(guest string) (images []Image) {
	if s.CloudInit == nil {
		return nil
	}
	name := cmp.Or(s.CloudInit.Volume, guest+"-seed.iso")
	for _, disk := range s.Disks {
		if disk.Pool != "" && s.CloudInit.Pool == "" {
			images = append(images, Image{Pool: disk.Pool, Volume: name})
		}
	}
	if images == nil {
		return []Image{{Pool: s.CloudInit.Pool, Volume: name}}
	}
	return slices.Compact(images)
}

// SeedImage is the one of SeedImages that the guest has, or else the first.
func (s *Spec) SeedImage(guest string, places map[Image]Place) Image {
	images := s.SeedImages(guest)
	return images[max(0, slices.IndexFunc(images, func(image Image) bool { return places[image].Drive != nil }))]
}

// Files renders the seed, and tells whether the task gives the instance id itself.
func (c *CloudInit) Files(guest string) (files seed.Files, setsID bool, err error) {
	for option, value := range map[string]any{"user_data": c.userData, "network_config": c.networkConfig} {
		switch value.(type) {
		case nil, string, map[string]any:
		default:
			return nil, false, fmt.Errorf("spec.cloud_init.%s: it must be a dictionary or text", option)
		}
	}
	meta := map[string]any{}
	maps.Copy(meta, c.metaData)
	for _, key := range []string{"instance-id", "local-hostname"} {
		if meta[key] == nil {
			meta[key] = guest
		}
	}
	if files, _, err = seed.FromConfig(map[string]any{"METADATA": meta, "USERDATA": c.userData, "NETWORK_CONFIG": c.networkConfig}); err != nil {
		return nil, false, fmt.Errorf("spec.cloud_init: %w", err)
	}
	return files, c.metaData["instance-id"] != nil, nil
}

package storage

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// SurveyGuests reads only what the guests' definitions name, and no backing chain.
func SurveyGuests(ctx context.Context, client *libvirt.Client) (*Usage, error) {
	return module.Remember(ctx, "guests", func() (*Usage, error) { return surveyGuests(ctx, client) })
}

func surveyGuests(ctx context.Context, client *libvirt.Client) (*Usage, error) {
	usage := &Usage{local: client.Local(), images: map[string]*Volume{}}
	return usage, client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
		if err := usage.readGuests(rpc); err != nil {
			return err
		}
		usage.Pools, err = readPools(rpc)
		return err
	})
}

// Survey reads the Usage from the files as they are at this moment. It refreshes no pool.
// It costs some calls for each guest and volume, so it is for tasks that are about to write.
func Survey(ctx context.Context, client *libvirt.Client) (*Usage, error) {
	return module.Remember(ctx, "all", func() (*Usage, error) { return survey(ctx, client) })
}

func survey(ctx context.Context, client *libvirt.Client) (*Usage, error) {
	usage, err := surveyGuests(ctx, client)
	if err == nil {
		err = client.Read(ctx, sweepProbes)
	}
	if err != nil {
		return nil, err
	}
	s := surveyor{Usage: usage, client: client, scanned: map[string]bool{}, followed: map[string]bool{}}
	for _, pool := range usage.Pools {
		if err := s.readPool(ctx, pool); err != nil {
			return nil, err
		}
	}
	if err := usage.AddAliases(ctx, client, usage.pooled...); err != nil {
		return nil, err
	}
	return usage, s.followChains(ctx)
}

type surveyor struct {
	*Usage
	client *libvirt.Client
	// scanned holds the folders of which all files are known, and followed the images that have been visited.
	scanned, followed map[string]bool
}

func (s *surveyor) readPool(ctx context.Context, pool *Pool) error {
	listing, err := look(ctx, s.client, pool)
	if err != nil {
		return err
	}
	for _, volume := range listing.Volumes {
		s.images[path.Clean(volume.Path)] = volume
	}
	if pool.Active {
		s.Volumes = append(s.Volumes, listing.Volumes...)
	}
	s.pooled = append(s.pooled, listing.Volumes...)
	switch {
	case !listing.Cached:
		s.scanned[path.Clean(pool.Folder())] = true
	case listing.Unreadable != nil && !listing.Unreadable.Missing():
		s.Unread = append(s.Unread, Unread{Source{Path: pool.Folder()}, listing.Unreadable.Error()})
	}
	return nil
}

// followChains reads the images outside pools, one layer at a time, with one probe for each folder.
func (s *surveyor) followChains(ctx context.Context) error {
	var layer []link
	for _, disk := range s.Disks {
		// A snapshot's own overlay is not followed. A revert may have deleted it, and the snapshot names the image beneath
		// it anyway.
		layered := !slices.Contains([]string{"", "raw"}, disk.Format) && !disk.Made
		// A raw disk has no chain, but only its file's stamp can show that it is a link to a volume.
		if layered || disk.Format == "raw" && s.stat(s.pathOf(disk.Source)) == nil {
			layer = append(layer, link{disk.Source, layered})
		}
	}
	for _, volume := range s.pooled {
		layer = append(layer, s.linksOf(volume)...)
	}
	for len(layer) > 0 {
		causes, err := s.readImages(ctx, layer)
		if err != nil {
			return err
		}
		var next []link
		for _, each := range layer {
			key := s.key(each.Source)
			if !each.layered || s.followed[key] {
				continue
			}
			s.followed[key] = true
			if image := s.imageAt(each.Source); image != nil {
				next = append(next, s.linksOf(image)...)
			} else {
				s.Unread = append(s.Unread, Unread{each.Source, s.whyUnread(each.Source, causes)})
			}
		}
		layer = next
	}
	return nil
}

// link is a reference to an image. Layered means that the image may refer to others.
type link struct {
	Source
	layered bool
}

func (s *surveyor) linksOf(image *Volume) []link {
	if image.Backing == "" || s.isRawDisk(image) {
		return nil
	}
	return []link{{backingSource(image.Backing), image.BackingFormat != "raw"}}
}

// readImages returns why some folders could not be read.
func (s *surveyor) readImages(ctx context.Context, layer []link) (causes map[string]string, err error) {
	var files []string
	for _, each := range layer {
		file := s.pathOf(each.Source)
		switch image := s.imageAt(each.Source); {
		case image != nil && image.Type == "block" && image.Pool != "" && each.layered:
			// libvirt looks for no image format inside a logical volume or a LUN.
			if err := image.readHeader(ctx, s.client); err != nil {
				return nil, err
			}
		case image == nil && file != "" && !s.scanned[path.Dir(file)]:
			files = append(files, file)
		}
	}
	images, causes, err := readFiles(ctx, s.client, files)
	maps.Copy(s.images, images)
	return causes, err
}

func (s *surveyor) whyUnread(source Source, causes map[string]string) string {
	folder, _ := path.Split(s.pathOf(source))
	switch {
	case source.Protocol != "":
		return "it is on another server"
	case folder == "" || strings.HasPrefix(folder, "/dev/"):
		return "it is in no active pool"
	case causes[folder] != "":
		return causes[folder]
	}
	return "libvirt finds no such file"
}

package storage

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// AddAliases finds the guests that write to one of the volumes under another name, for when this host cannot follow the
// links itself. It compares sizes and times. Those of a busy file keep changing, so each disk is read between two reads of
// the volume.
func (u *Usage) AddAliases(ctx context.Context, client *libvirt.Client, volumes ...*Volume) error {
	var writers []Disk
	var files []string
	for _, disk := range u.Disks {
		if file := u.pathOf(disk.Source); file != "" && disk.Written && (disk.Live || disk.Saved) {
			writers, files = append(writers, disk), append(files, file)
		}
	}
	hidden := func(file string) bool { return u.stat(file) == nil }
	anyHidden := slices.ContainsFunc(files, hidden)
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(volume *Volume) bool {
		return volume.stamp == "" || !anyHidden && !hidden(volume.Path) ||
			slices.ContainsFunc(files, func(file string) bool { return u.SamePath(file, volume.Path) })
	})
	if len(volumes) == 0 {
		return nil
	}
	between, _, err := readFiles(ctx, client, files)
	if err != nil {
		return err
	}
	var suspects []string
	for _, volume := range volumes {
		if slices.ContainsFunc(slices.Collect(maps.Values(between)), func(image *Volume) bool { return image.Capacity == volume.Capacity }) {
			suspects = append(suspects, volume.Path)
		}
	}
	later, _, err := readFiles(ctx, client, suspects)
	for _, volume := range volumes {
		for i, disk := range writers {
			if isOneFile(volume, between[path.Clean(files[i])], later[path.Clean(volume.Path)]) {
				// The match is likely but not certain. So the disk counts as a user, but nothing may be done to the volume
				// through it.
				disk.Source, disk.Target, disk.Private = Source{Path: volume.Path}, "", false
				u.Disks = append(u.Disks, disk)
			}
		}
	}
	return err
}

// isOneFile tells whether three consecutive reads can be of the same file.
func isOneFile(first, second, third *Volume) bool {
	switch {
	case second == nil || third == nil:
		return false
	case first.stamp == third.stamp:
		return first.stamp == second.stamp
	}
	return first.Capacity == second.Capacity && slices.IsSorted([]string{first.stamp, second.stamp, third.stamp}) &&
		slices.IsSorted([]uint64{first.Physical, second.Physical, third.Physical})
}

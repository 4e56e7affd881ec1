package storage

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// pathOf returns the file or device behind a source, or "" if it has none that is known.
func (u *Usage) pathOf(source Source) string {
	if source.Volume == "" {
		return source.Path
	}
	for _, pool := range u.Pools {
		if pool.Name == source.Pool && pool.Home() != "" {
			return path.Join(pool.Home(), source.Volume)
		}
	}
	for _, volume := range u.pooled {
		if volume.Pool == source.Pool && volume.Name == source.Volume {
			return volume.Path
		}
	}
	return ""
}

// key is equal for two sources that are spelled alike.
func (u *Usage) key(source Source) string {
	if file := u.pathOf(source); file != "" {
		return path.Clean(file)
	}
	return source.String()
}

func (u *Usage) imageAt(source Source) *Volume { return u.images[u.key(source)] }

// stat returns nil unless the daemon's files are this host's, and this user may see that one.
func (u *Usage) stat(file string) os.FileInfo {
	if !u.local || !path.IsAbs(file) {
		return nil
	}
	info, known := u.stats[file]
	if !known {
		if info, _ = os.Stat(file); u.stats == nil {
			u.stats = map[string]os.FileInfo{}
		}
		u.stats[file] = info
	}
	return info
}

// SamePath tells whether two paths, of which neither is empty, lead to one file, also through symbolic and hard links.
func (u *Usage) SamePath(a, b string) bool {
	if a == "" || b == "" || path.Clean(a) == path.Clean(b) {
		return a != "" && b != ""
	}
	if first, second := u.stat(a), u.stat(b); first != nil && second != nil {
		return os.SameFile(first, second) || deviceNumber(first) != nil && deviceNumber(first) == deviceNumber(second)
	}
	// libvirt reports no inode, but two files rarely agree in their size and times to the nanosecond.
	first, second := u.images[path.Clean(a)], u.images[path.Clean(b)]
	return first != nil && second != nil && first.stamp != "" && first.stamp == second.stamp
}

// deviceNumber is nil for what is no device. Its type differs between systems.
func deviceNumber(info os.FileInfo) any {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && info.Mode()&os.ModeDevice != 0 {
		return stat.Rdev
	}
	return nil
}

// resolve sees through symbolic links where it can.
func (u *Usage) resolve(file string) string {
	if u.stat(file) != nil {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			return resolved
		}
	}
	return file
}

// isPartition tells by the name whether file is a partition of device, as in sda1, nvme0n1p1 and wwn-0x5-part1.
func isPartition(file, device string) bool {
	const digits = "0123456789"
	rest, found := strings.CutPrefix(file, device)
	if !found || !strings.HasPrefix(device, "/dev/") {
		return false
	}
	joint := strings.TrimRight(rest, digits)
	return joint != rest && (joint == "-part" || joint == "p" || joint == "" && strings.TrimRight(device, digits) == device)
}

// Within tells whether a path is a folder or lies in it, at any depth.
func (u *Usage) Within(file, folder string) bool {
	if !path.IsAbs(file) || folder == "" {
		return false
	}
	for _, each := range []string{path.Clean(file), u.resolve(file)} {
		for ; len(each) > 1; each = path.Dir(each) {
			if u.SamePath(each, folder) {
				return true
			}
		}
	}
	return false
}

// Same tells whether two sources lead to one image.
func (u *Usage) Same(a, b Source) bool {
	switch {
	case a == (Source{}) || b == (Source{}):
		return false
	case a == b:
		return true
	case a.Protocol != "" && b.Protocol == "":
		return u.serves(b, a)
	case b.Protocol != "" && a.Protocol == "":
		return u.serves(a, b)
	}
	return u.SamePath(u.pathOf(a), u.pathOf(b))
}

// serves tells whether a network disk is the same as a volume. It does not compare the server, which can have many names.
func (u *Usage) serves(volume, disk Source) bool {
	name, _, _ := strings.Cut(disk.Name, "@") // an RBD snapshot needs its image
	file := u.pathOf(volume)
	if disk.Protocol == "iscsi" {
		target, lun, hasLUN := strings.Cut(name, "/")
		if !hasLUN {
			lun = "0"
		}
		return strings.HasSuffix(file, "-iscsi-"+target+"-lun-"+lun)
	}
	names := []string{file}
	for _, pool := range u.Pools {
		if pool.Name == volume.Pool || volume.Path != "" && pool.Folder() != "" && path.Clean(pool.Folder()) == path.Dir(file) {
			base := volume.Volume
			if base == "" {
				base = path.Base(file)
			}
			names = append(names, path.Join(pool.export(), base))
		}
	}
	return name != "" && slices.ContainsFunc(names, func(each string) bool { return path.Join("/", each) == path.Join("/", name) })
}

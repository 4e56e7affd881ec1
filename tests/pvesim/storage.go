package pvesim

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
)

// Sizes in bytes.
const (
	MiB int64 = 1 << 20
	GiB int64 = 1 << 30
)

// Storage is one entry of the cluster's storage configuration.
type Storage struct {
	Name string
	// Node, if set, is the only one that has it.
	Node string
	// DeadBackupShare makes it hold nothing but backups, and hang whoever asks for its status.
	DeadBackupShare bool
	// Shared storage holds the same volumes on every node.
	Shared bool
	// File storage also holds images, ISOs, container templates and backups, and defaults to qcow2. Block storage is raw.
	File bool
	// Content, if set, lists the types that it takes in place of the usual ones.
	Content string
	// Retention, if set, is its own rule for which backups stay, as in keep-last=3.
	Retention string
}

// Volume is a disk, an ISO, an importable image or a backup.
type Volume struct {
	ID     string // such as lvm:vm-100-disk-0
	Node   string // empty on shared storage
	Owner  int
	Size   int64
	Format string
	// Serial is the volume's identity. It survives renaming and resizing and is never used again,
	// so it tells the same disk from a new one of the same name.
	Serial int
	// Data stands for the contents. It is empty on a new disk; copies, moves and rollbacks carry it.
	Data string
	// Base is the Serial of the template's disk on which a linked clone rests.
	Base int
	// Of is the guest that a backup was taken of, and Time when.
	Of        int
	Time      int64
	Notes     string
	Protected bool

	backedUp Config
}

type volumeKey struct{ node, id string }

func (s *Server) storage(name string) (Storage, error) {
	storage, known := s.storages[name]
	if !known {
		return storage, die("storage '%s' does not exist", name)
	}
	return storage, nil
}

func (s *Server) storageOn(node, name string) (Storage, error) {
	storage, err := s.storage(name)
	if err == nil && cmp.Or(storage.Node, node) != node {
		err = die("storage '%s' is not available on node '%s'", name, node)
	}
	return storage, err
}

func storageName(volumeID string) string {
	name, _, _ := strings.Cut(volumeID, ":")
	return name
}

func (s *Server) keyOf(node, id string) volumeKey {
	if s.storages[storageName(id)].Shared {
		node = ""
	}
	return volumeKey{node, id}
}

func (s *Server) volume(node, id string) *Volume { return s.volumes[s.keyOf(node, id)] }

func (s *Server) existingVolume(node, id string) (*Volume, error) {
	storage, err := s.storage(storageName(id))
	if err != nil {
		return nil, err
	}
	_, name, _ := strings.Cut(id, ":")
	switch v := s.volume(node, id); {
	case v != nil:
		return v, nil
	case storage.File && !strings.Contains(name, "/"):
		return nil, die("unable to parse directory volume name '%s'", name)
	case !storage.File && !strings.HasPrefix(name, "vm-") && !strings.HasPrefix(name, "base-"):
		return nil, die("unable to parse lvm volume name '%s'", name)
	}
	return nil, die("volume '%s' does not exist", id)
}

// place files a volume under a new name or node.
func (s *Server) place(v *Volume, node, id string) {
	s.free(v)
	key := s.keyOf(node, id)
	v.Node, v.ID = key.node, key.id
	s.volumes[key] = v
}

func (s *Server) free(v *Volume) {
	if v != nil && s.volumes[volumeKey{v.Node, v.ID}] == v {
		delete(s.volumes, volumeKey{v.Node, v.ID})
	}
}

func (st Storage) volumeID(owner int, name, format string) string {
	if st.File {
		return fmt.Sprintf("%s:%d/%s.%s", st.Name, owner, name, format)
	}
	return st.Name + ":" + name
}

// supported returns the format, or the storage's default if it is empty or the storage lacks it.
func (st Storage) supported(format string) string {
	if !st.File {
		return "raw"
	}
	return cmp.Or(format, "qcow2")
}

// freeDiskName has the lowest index that no disk of the owner has, in any format or as a template's.
func (s *Server) freeDiskName(node string, storage Storage, owner int) string {
	for index := 0; ; index++ {
		name, taken := fmt.Sprintf("-%d-disk-%d", owner, index), false
		for _, format := range []string{"raw", "qcow2", "vmdk"} {
			for _, prefix := range []string{"vm", "base"} {
				taken = taken || s.volume(node, storage.volumeID(owner, prefix+name, format)) != nil
			}
		}
		if !taken {
			return "vm" + name
		}
	}
}

// allocate makes an empty volume for a guest. An empty name takes the next free disk name.
func (s *Server) allocate(g *guest, storageName, name, format string, size int64) (*Volume, error) {
	storage, err := s.storageOn(g.node, storageName)
	if err != nil {
		return nil, err
	}
	if format != "" && storage.supported(format) != format {
		return nil, die("unsupported format '%s'", format)
	}
	unit := 4 * MiB
	if storage.File {
		unit = 1 << 10
	}
	size = (size + unit - 1) / unit * unit
	v := &Volume{Owner: g.id, Size: size, Format: storage.supported(format), Serial: s.nextSerial()}
	id := storage.volumeID(g.id, cmp.Or(name, s.freeDiskName(g.node, storage, g.id)), v.Format)
	if s.volume(g.node, id) != nil {
		return nil, die("disk image '%s' already exists", id)
	}
	s.place(v, g.node, id)
	return v, nil
}

// copyVolume falls back to the storage's own format where it lacks the wanted one.
func (s *Server) copyVolume(source *Volume, g *guest, storageName, format string) (*Volume, error) {
	name := ""
	if isCloudInitVolume(source.ID) {
		name = cloudInitName(g.id)
	}
	v, err := s.allocate(g, storageName, name, s.storages[storageName].supported(format), source.Size)
	if err == nil {
		v.Data = source.Data
	}
	return v, err
}

func (v *Volume) content() string {
	_, name, _ := strings.Cut(v.ID, ":")
	if folder, _, _ := strings.Cut(name, "/"); v.Owner == 0 {
		return folder
	}
	return "images"
}

func (v *Volume) path() string {
	storage, name, _ := strings.Cut(v.ID, ":")
	return path.Join("/mnt/pve", storage, map[string]string{"iso": "template", "images": "images"}[v.content()], strings.Replace(name, "vztmpl/", "template/cache/", 1))
}

func (v *Volume) isBase() bool {
	_, name, _ := strings.Cut(v.ID, ":")
	return strings.HasPrefix(path.Base(name), "base-")
}

// parseSize reads bytes, or a number with K, M, G or T.
func parseSize(text string) int64 {
	text, unit := strings.TrimSuffix(text, "iB"), 1.0
	if i := strings.IndexAny(text, "KMGT"); i >= 0 {
		text, unit = text[:i], math.Pow(1024, float64(1+strings.IndexByte("KMGT", text[i])))
	}
	number, _ := strconv.ParseFloat(text, 64)
	return int64(number * unit)
}

// printSize uses the largest exact unit.
func printSize(size int64) string {
	unit := ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, next
	}
	return strconv.FormatInt(size, 10) + unit
}

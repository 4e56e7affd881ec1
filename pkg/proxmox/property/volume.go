package property

import (
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

// Units of size.
const (
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

const units = "KMGT"

// ParseSize reads 10G, 1.5T or 512MiB. A number without a unit counts in the given one.
func ParseSize(text string, unit Size) (Size, error) {
	upper := strings.ToUpper(strings.TrimSpace(text))
	suffix := strings.TrimLeft(upper, "0123456789.")
	count, err := strconv.ParseFloat(strings.TrimSuffix(upper, suffix), 64)
	if suffix = strings.TrimSpace(suffix); suffix != "" {
		power := strings.IndexByte(units, suffix[0]) + 1
		if rest := suffix[1:]; power == 0 || (rest != "" && rest != "B" && rest != "IB") {
			err = strconv.ErrSyntax
		}
		unit = 1 << (10 * power)
	}
	bytes := math.Ceil(count * float64(unit))
	if err != nil || bytes > 1<<53 {
		return 0, fmt.Errorf("%q is not a size; write it as 512M, 10G or 1.5T", text)
	}
	return Size(bytes), nil
}

// String uses the largest exact unit.
func (s Size) String() string {
	unit := ""
	for i := 0; i < len(units) && s != 0 && s%1024 == 0; i++ {
		s, unit = s/1024, units[i:i+1]
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// Exceeds tells whether a disk is larger than was asked for, by more than a storage's rounding.
func (s Size) Exceeds(asked Size) bool { return s-asked >= 4*MiB }

// Size is a drive's size, or 0 if it states none.
func (i Items) Size() Size {
	size, _ := ParseSize(i["size"], 1)
	return size
}

// Storage is the storage of a drive's volume. Paths and empty CD drives have none.
func (i Items) Storage() string {
	if storage, _, ok := strings.Cut(i["file"], ":"); ok && !strings.HasPrefix(storage, "/") {
		return storage
	}
	return ""
}

func (i Items) volumeName() string {
	if storage := i.Storage(); storage != "" {
		return i["file"][len(storage)+1:]
	}
	return i["file"]
}

// Allocation tells whether a drive asks for a new volume, as lvm:10 does, and of what size.
func (i Items) Allocation() (Size, bool) {
	name := i.volumeName()
	size, err := ParseSize(name, GiB)
	return size, err == nil && strings.Trim(name, "0123456789.") == ""
}

// IsCloudInit tells whether this is a cloud-init drive, or a request for one.
func (i Items) IsCloudInit() bool {
	name := path.Base(i.volumeName())
	name = strings.TrimSuffix(name, path.Ext(name))
	return i.volumeName() == "cloudinit" || (strings.HasPrefix(name, "vm-") && strings.HasSuffix(name, "-cloudinit"))
}

// IsCD tells whether this is a CD drive, and so holds none of the VM's own data.
func (i Items) IsCD() bool {
	return (i["media"] == "cdrom" || i["file"] == "cdrom") && !i.IsCloudInit()
}

// VolumeName is the last element of a volume's id: vm-100-disk-0.qcow2 for nfs:100/vm-100-disk-0.qcow2.
func VolumeName(volume string) string { return path.Base(Items{"file": volume}.volumeName()) }

// Owner is the id of the guest to which a volume belongs. It is 0 for a path, an ISO and the like.
// A file storage has the id as the file's folder, and the others have it in the name.
func Owner(volume string) int {
	drive := Items{"file": volume}
	if drive.Storage() == "" {
		return 0
	}
	folder, name := path.Split(drive.volumeName())
	if id, err := strconv.Atoi(path.Base(folder)); err == nil {
		return id
	}
	kind, rest, _ := strings.Cut(name, "-")
	number, _, _ := strings.Cut(rest, "-")
	if id, err := strconv.Atoi(number); err == nil && among(kind, "vm base subvol basevol") && (folder == "" || strings.HasPrefix(folder, "base")) {
		return id
	}
	return 0
}

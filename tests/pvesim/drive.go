package pvesim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// drive is the value of a key that names a volume.
type drive properties

func isDriveKey(key string) bool { return textFormats()["disk"].MatchString(key) }

func isUnusedKey(key string) bool { return family(key) == "unused" }

// isVolumeKey adds to the drives of a VM its unused disks and saved memory, and the mounts of a container.
func isVolumeKey(key string) bool {
	return isDriveKey(key) || isUnusedKey(key) || key == "vmstate" || isMountKey(key)
}

func parseDrive(key, value string) drive {
	if isDriveKey(key) {
		return drive(parse(family(key), value))
	}
	return drive(parse("mp", value))
}

func (d drive) String() string {
	return properties(d).join(d["file"], "file", "cyls", "heads", "secs", "trans")
}

func (d drive) isCD() bool { return d["media"] == "cdrom" || d.isCloudInit() }

func (d drive) isCloudInit() bool { return isCloudInitVolume(d["file"]) }

func isCloudInitVolume(id string) bool {
	id = strings.TrimSuffix(strings.TrimSuffix(id, ".qcow2"), ".raw")
	return strings.HasSuffix(id, ":cloudinit") || strings.HasSuffix(id, "-cloudinit")
}

func cloudInitName(id int) string { return fmt.Sprintf("vm-%d-cloudinit", id) }

// newSize reads the STORAGE:GIB form, which asks for a new volume.
func (d drive) newSize() (size int64, isNew bool) {
	_, gibibytes, _ := strings.Cut(d["file"], ":")
	if gibibytes == "" || strings.Trim(gibibytes, "0123456789.") != "" {
		return 0, false
	}
	return parseSize(gibibytes + "G"), true
}

func (d drive) hasVolume() bool { return strings.Contains(d["file"], ":") && !path.IsAbs(d["file"]) }

// nameByVolume replaces the path of a storage's file with its volume id.
func (s *Server) nameByVolume(d drive) {
	for _, v := range s.volumes {
		if s.storages[storageName(v.ID)].File && v.path() == d["file"] {
			if d["file"] = v.ID; v.content() == "iso" {
				d["media"] = cmp.Or(d["media"], "cdrom")
			}
		}
	}
}

// settleLimits refuses limits that cannot be combined. Like the server, it loses the value of a limit that is given in
// bytes.
func (d drive) settleLimits(key string) error {
	set := func(option string) bool { return strings.Trim(d[option], "0.") != "" }
	broken := d.isCD() && family(key) == "virtio"
	for _, way := range []string{"", "_rd", "_wr"} {
		if d["bps"+way] != "" {
			broken = broken || d["mbps"+way] != ""
			d["mbps"+way] = "0.000"
			delete(d, "bps"+way)
		}
		broken = broken || set("mbps"+way+"_max") && !set("mbps"+way) || set("bps"+way+"_max_length") && !set("mbps"+way+"_max") ||
			set("iops"+way+"_max_length") && !set("iops"+way+"_max") || way != "" && (set("mbps") && set("mbps"+way) || set("iops") && set("iops"+way))
	}
	if broken {
		return badParam(key, "unable to parse drive options")
	}
	return nil
}

// checkDrive makes the checks that come before any worker starts.
func (s *Server) checkDrive(user Account, node, key string, d drive) error {
	size, isNew := d.newSize()
	source := d["import-from"]
	switch {
	case (path.IsAbs(d["file"]) || path.IsAbs(source)) && !user.isRoot():
		return die("Only root can pass arbitrary filesystem paths.")
	case source != "" && (!isNew || size != 0):
		return badParam(key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	case strings.Contains(d["file"], ":iso/") && !d.isCD():
		return badParam(key, "explicit 'media=cdrom' is required for iso images")
	case d["file"] == "none", d["file"] == "cdrom", path.IsAbs(d["file"]):
		return nil
	case !d.hasVolume():
		return badParams(map[string]string{key: "invalid format - format error", key + ".file": "invalid format - unable to parse volume ID '" + d["file"] + "'"})
	}
	storage := storageName(d["file"])
	if isNew || strings.HasSuffix(d["file"], ":cloudinit") {
		if err := user.need("/storage/"+storage, "Datastore.AllocateSpace"); err != nil {
			return err
		}
	}
	_, err := s.storage(storage)
	if err == nil && source != "" {
		_, err = s.importSource(node, source)
	}
	return err
}

func (s *Server) importSource(node, source string) (*Volume, error) {
	if !path.IsAbs(source) {
		return s.existingVolume(node, source)
	}
	if v := s.volume("", source); v != nil {
		return v, nil
	}
	return nil, die("failed to stat '%s'", source)
}

// realize allocates what a drive asks for, and rewrites it as the server stores it.
// It returns the volume if it made one.
func (s *Server) realize(g *guest, key string, d drive) (made *Volume, err error) {
	storage := storageName(d["file"])
	size, isNew := d.newSize()
	switch {
	case strings.HasSuffix(d["file"], ":cloudinit"):
		if made, err = s.allocate(g, storage, cloudInitName(g.id), d["format"], 4*MiB); err == nil {
			d["file"], d["media"] = made.ID, "cdrom"
			delete(d, "format")
		}
		return made, err
	case !d.hasVolume():
		return nil, nil
	case !isNew:
		v, err := s.existingVolume(g.node, d["file"])
		if err == nil && !d.isCloudInit() {
			d["size"] = printSize(v.Size)
		}
		return nil, err
	case d["import-from"] != "":
		var source *Volume
		if source, err = s.importSource(g.node, d["import-from"]); err == nil {
			made, err = s.copyVolume(source, g, storage, d["format"])
		}
	case isMountKey(key):
		made, err = s.allocate(g, storage, "", "raw", size)
	case key == "efidisk0":
		if d["pre-enrolled-keys"] == "1" && d["efitype"] == "4m" {
			d["ms-cert"] = "2023k"
		}
		made, err = s.allocate(g, storage, "", d["format"], cmp.Or(map[string]int64{"4m": 528 << 10}[d["efitype"]], 128<<10))
	case key == "tpmstate0":
		made, err = s.allocate(g, storage, "", cmp.Or(d["format"], "raw"), 4*MiB)
	default:
		made, err = s.allocate(g, storage, "", d["format"], size)
	}
	if err != nil {
		return nil, err
	}
	d["file"], d["size"] = made.ID, printSize(made.Size)
	delete(d, "format")
	delete(d, "import-from")
	return made, nil
}

// volumesIn returns, by key, the volumes that a configuration names, without its ISOs.
func (s *Server) volumesIn(g *guest, config Config) map[string]*Volume {
	found := map[string]*Volume{}
	for key, value := range config {
		if isVolumeKey(key) {
			if v := s.volume(g.node, parseDrive(key, value)["file"]); v != nil && v.Owner != 0 {
				found[key] = v
			}
		}
	}
	return found
}

// allVolumes adds those that only pending changes and snapshots name.
func (s *Server) allVolumes(g *guest) (all []*Volume) {
	configs := []Config{g.config, g.pending}
	for _, name := range sortedKeys(g.snapshots) {
		configs = append(configs, g.snapshots[name].Config)
	}
	for _, config := range configs {
		found := s.volumesIn(g, config)
		for _, key := range sortedKeys(found) {
			if !slices.Contains(all, found[key]) {
				all = append(all, found[key])
			}
		}
	}
	return all
}

func names(config Config, volumeID string) bool {
	for key, value := range config {
		if isVolumeKey(key) && parseDrive(key, value)["file"] == volumeID {
			return true
		}
	}
	return false
}

func (g *guest) snapshotsUse(volumeID string) bool {
	for _, snapshot := range g.snapshots {
		if names(snapshot.Config, volumeID) {
			return true
		}
	}
	return false
}

// retire deals with a drive that has left the configuration: the guest's own disk becomes
// the lowest free unusedN, and a cloud-init drive is destroyed.
func (s *Server) retire(g *guest, d drive) {
	v := s.volume(g.node, d["file"])
	switch {
	case v == nil || v.Owner != g.id || names(g.config, v.ID):
	case d.isCloudInit():
		s.free(v)
	default:
		slot := 0
		for g.config["unused"+strconv.Itoa(slot)] != "" {
			slot++
		}
		g.config["unused"+strconv.Itoa(slot)] = v.ID
	}
}

// discard destroys the guest's own disk, and leaves any other alone.
func (s *Server) discard(g *guest, d drive) error {
	v := s.volume(g.node, d["file"])
	if v == nil || v.Owner != g.id {
		return nil
	}
	if g.snapshotsUse(v.ID) {
		return die("unable to delete '%s' - volume is still in use (snapshot?)", v.ID)
	}
	if err := s.checkNoLinkedClones(v); err != nil {
		return err
	}
	s.free(v)
	return nil
}

// checkNoLinkedClones lets a base on LVM-thin go, since its clones do not depend on it.
func (s *Server) checkNoLinkedClones(base *Volume) error {
	if !base.isBase() || !s.storages[storageName(base.ID)].File {
		return nil
	}
	for _, v := range s.volumes {
		if v.Base == base.Serial {
			return die("base volume '%s' is still in use by linked cloned", base.ID)
		}
	}
	return nil
}

// forgetUnused drops the unusedN entry of a volume that is attached again.
func (g *guest) forgetUnused(volumeID string) {
	for key, value := range g.config {
		if isUnusedKey(key) && value == volumeID {
			delete(g.config, key)
		}
	}
}

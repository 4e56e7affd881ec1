package pvesim

import (
	"cmp"
	"slices"
	"strings"
)

// attached returns a drive of the configuration in effect, and its volume.
func (s *Server) attached(g *guest, key, verb string) (drive, *Volume, error) {
	d := parseDrive(key, g.config[key])
	switch {
	case g.config[key] == "":
		return nil, nil, die("disk '%s' does not exist", key)
	case d.isCD() && (verb == "resize" || !d.isCloudInit()):
		return nil, nil, die("you can't %s a cdrom", verb)
	}
	v, err := s.existingVolume(g.node, d["file"])
	return d, v, err
}

// resize makes all its checks inside its task, as the server does.
func (s *Server) resize(c *call) (any, error) {
	g, key := c.guest, c.params["disk"]
	return s.forkLocked(c, "resize", func(t *task) error {
		d, v, err := s.attached(g, key, "resize")
		if err := cmp.Or(g.checkDigest(c.params["digest"]), g.checkLock(c.on("skiplock")), err); err != nil {
			return err
		}
		if err := c.user.need("/storage/"+storageName(v.ID), "Datastore.AllocateSpace"); err != nil {
			return err
		}
		text, relative := strings.CutPrefix(c.params["size"], "+")
		size := parseSize(text) + int64(flag(relative))*v.Size
		if size < v.Size {
			return die("shrinking disks is not supported")
		}
		if v.isBase() && size > v.Size {
			return die("Could not open '%s': Operation not permitted", v.path())
		}
		if err := t.toil(); err != nil || size == v.Size {
			return err
		}
		v.Size, d["size"] = size, printSize(size)
		g.config[key] = d.String()
		return nil
	}), nil
}

func (s *Server) moveDisk(c *call) (any, error) {
	plan := s.planMove
	switch {
	case c.has("storage") && c.has("target-vmid"):
		const either = "either set 'storage' or 'target-vmid', but not both"
		return nil, badParams(map[string]string{"storage": either, "target-vmid": either})
	case c.has("target-vmid"):
		plan = s.planReassignment
	case !c.has("storage"):
		const neither = "both 'storage' and 'target-vmid' missing, either needs to be set"
		return nil, badParams(map[string]string{"storage": neither, "target-vmid": neither})
	}
	if _, err := plan(c); err != nil {
		return nil, err
	}
	return s.forkLocked(c, "qmmove", func(t *task) error {
		move, err := plan(c)
		if err != nil {
			return err
		}
		return move(t)
	}), nil
}

// planMove copies a disk to another storage. The source stays as an unused disk unless it is to be deleted.
func (s *Server) planMove(c *call) (move func(*task) error, err error) {
	g, key, storage := c.guest, c.params["disk"], c.params["storage"]
	d, source, err := s.attached(g, key, "move")
	_, storageErr := s.storage(storage)
	if err := cmp.Or(c.user.need("/storage/"+storage, "Datastore.AllocateSpace"), g.checkLock(false),
		g.checkDigest(c.params["digest"]), err, storageErr); err != nil {
		return nil, err
	}
	format := cmp.Or(c.params["format"], source.Format)
	if storage == storageName(source.ID) && format == source.Format {
		return nil, die("you can't move to the same storage with same format")
	}
	if c.on("delete") && g.snapshotsUse(source.ID) {
		return nil, die("you can't move a disk with snapshots and delete the source")
	}
	return func(t *task) error {
		v, err := s.copyVolume(source, g, storage, format)
		if err == nil {
			err = t.toilOnCopy(v)
		}
		if err != nil {
			s.free(v)
			return die("storage migration failed: %s", err)
		}
		old := drive{"file": source.ID}
		if d["file"] = v.ID; !isUnusedKey(key) {
			d["size"] = printSize(v.Size)
		}
		g.config[key] = d.String()
		if g.isTemplate() {
			s.convertDisks(g, key)
		}
		// The source is destroyed whoever owns it.
		if !c.on("delete") {
			s.retire(g, old)
		} else if err := s.checkNoLinkedClones(source); err != nil {
			t.warnf("%s", err)
		} else {
			s.free(source)
		}
		return nil
	}, nil
}

// planReassignment renames a disk and hands it to another VM on the same node.
func (s *Server) planReassignment(c *call) (move func(*task) error, err error) {
	g, key := c.guest, c.params["disk"]
	target, targetKey := s.guests[c.number("target-vmid", 0)], cmp.Or(c.params["target-disk"], key)
	switch {
	case target == g:
		return nil, badParam("target-vmid", "must be different than source VMID to reassign disk")
	case target == nil || target.kind != kindVM:
		return nil, die("could not find VM ID '%s'", c.params["target-vmid"])
	case target.node != g.node:
		return nil, die("Both VMs need to be on the same node (%s != %s)", g.node, target.node)
	}
	d, v, err := s.attached(g, key, "move")
	switch err := cmp.Or(c.user.needOnGuest(target.id, target.pool, "VM.Config.Disk"), g.checkLock(false), target.checkLock(false),
		g.checkDigest(c.params["digest"]), target.checkDigest(c.params["target-digest"]), err); {
	case err != nil:
		return nil, err
	case g.isTemplate() || target.isTemplate():
		return nil, die("Can't move disks from or to template VMs")
	case target.config[targetKey] != "":
		return nil, die("Target disk key '%s' is already in use for VM %d", targetKey, target.id)
	case g.snapshotsUse(v.ID):
		return nil, die("Cannot move disk which is used by a snapshot to another VM")
	case g.isUp() && !isUnusedKey(key):
		return nil, die("Cannot move disk to another VM while the source VM is running - detach first")
	}
	if faults := propertyFormats()[family(targetKey)].checkProperties(targetKey, d.String()); len(faults) > 0 && !isUnusedKey(targetKey) {
		return nil, die("Cannot move disk to another VM: %s", badParams(faults))
	}
	return func(t *task) error {
		if err := t.toil(); err != nil {
			return err
		}
		delete(g.config, key)
		if order := bootOrder(g.config); slices.Contains(order, key) {
			g.config["boot"] = printBootOrder(slices.DeleteFunc(order, func(device string) bool { return device == key }))
		}
		storage := s.storages[storageName(v.ID)]
		s.place(v, g.node, storage.volumeID(target.id, s.freeDiskName(g.node, storage, target.id), v.Format))
		v.Owner, d["file"] = target.id, v.ID
		if isUnusedKey(targetKey) {
			target.config[targetKey] = v.ID
			return nil
		}
		return s.applyUpdate(s.newTask(c, "qmconfig", target.id), target, update{set: Config{targetKey: d.String()}})
	}, nil
}

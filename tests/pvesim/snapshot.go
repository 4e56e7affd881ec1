package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Snapshot is a saved state of a guest.
type Snapshot struct {
	Description, Parent string
	// State is "prepare" or "delete" while a task works on the snapshot, and after that task has died.
	State string
	// Time is in whole seconds, so quick snapshots tie.
	Time int64
	// Config has the key vmstate if the memory was saved.
	Config Config

	data map[int]string // by the volume's serial
}

func (g *guest) snapshot(name string) (*Snapshot, error) {
	if snapshot := g.snapshots[name]; snapshot != nil {
		return snapshot, nil
	}
	return nil, die("snapshot '%s' does not exist", name)
}

// canSnapshot is false with a bind mount, a host device or a raw file.
func (s *Server) canSnapshot(g *guest) bool {
	for key, value := range g.config {
		if d := parseDrive(key, value); isVolumeKey(key) && !isUnusedKey(key) && !d.isCD() {
			v := s.volume(g.node, d["file"])
			if v == nil || s.storages[storageName(v.ID)].File && v.Format != "qcow2" {
				return false
			}
		}
	}
	return true
}

func (s *Server) feature(c *call) (any, error) {
	has := map[string]bool{"snapshot": s.canSnapshot(c.guest), "clone": c.guest.isTemplate(), "copy": true}
	if c.guest.kind == kindContainer {
		// A linked clone of a file would be a qcow2 image, which no container can use.
		for key, v := range s.volumesIn(c.guest, c.guest.config) {
			has["clone"] = has["clone"] && (!isMountKey(key) || !s.storages[storageName(v.ID)].File)
		}
		return object{"hasFeature": flag(has[c.params["feature"]])}, nil
	}
	return object{"hasFeature": flag(has[c.params["feature"]]), "nodes": []string{c.node}}, nil
}

func (s *Server) listSnapshots(c *call) (any, error) {
	g := c.guest
	list := []object{}
	for name, snapshot := range g.snapshots {
		entry := object{"name": name, "snaptime": snapshot.Time, "description": ""}
		if snapshot.Description != "" {
			entry["description"] = g.typed("description", snapshot.Description)
		}
		if g.kind == kindVM {
			entry["vmstate"] = flag(snapshot.Config["vmstate"] != "")
		}
		setIfAny(entry, Config{"parent": snapshot.Parent, "snapstate": snapshot.State})
		list = append(list, entry)
	}
	current := object{"name": "current", "description": "You are here!", "digest": g.digest(), "running": flag(g.isUp())}
	setIfAny(current, Config{"parent": g.config["parent"]})
	return append(list, current), nil
}

func (s *Server) readSnapshot(c *call) (any, error) {
	snapshot, err := c.guest.snapshot(c.params["snapname"])
	if err != nil {
		return nil, err
	}
	reply := c.guest.typedConfig(snapshot.Config)
	reply["snaptime"] = snapshot.Time
	setIfAny(reply, Config{"description": snapshot.Description, "parent": snapshot.Parent, "snapstate": snapshot.State})
	return reply, nil
}

func (s *Server) describeSnapshot(c *call) (any, error) {
	snapshot, err := c.guest.snapshot(c.params["snapname"])
	if err := cmp.Or(c.guest.checkLock(false), err); err != nil {
		return nil, err
	}
	if c.has("description") {
		snapshot.Description = strings.TrimRight(c.params["description"], " \t\r\n")
	}
	return nil, nil
}

// toilUnder calls toil with the guest's configuration lock set.
func (t *task) toilUnder(g *guest, lock string) error {
	g.config["lock"] = lock
	err := t.toil()
	delete(g.config, "lock")
	return err
}

func (s *Server) createSnapshot(c *call) (any, error) {
	g, name := c.guest, c.params["snapname"]
	if name == "current" || strings.EqualFold(name, "pending") {
		return nil, die("unable to use snapshot name '%s' (reserved name)", name)
	}
	return s.forkLocked(c, g.taskType("snapshot"), func(t *task) error {
		switch err := g.checkLock(false); {
		case g.isTemplate():
			return die("you can't take a snapshot if it's a template")
		case err != nil:
			return err
		case g.snapshots[name] != nil:
			return die("snapshot name '%s' already used", name)
		case !s.canSnapshot(g):
			return die("snapshot feature is not available")
		}
		snapshot := s.prepareSnapshot(g, name, c.params["description"], time.Now())
		if err := t.toilUnder(g, "snapshot"); err != nil {
			delete(g.snapshots, name)
			return err
		}
		s.commitSnapshot(g, name)
		if c.on("vmstate") && g.isUp() {
			return s.saveMemory(g, snapshot.Config, "", name)
		}
		return nil
	}), nil
}

// prepareSnapshot lists a snapshot that holds no data yet.
func (s *Server) prepareSnapshot(g *guest, name, description string, at time.Time) *Snapshot {
	snapshot := &Snapshot{
		Description: strings.TrimRight(description, " \t\r\n"), Parent: g.config["parent"], State: "prepare", Time: at.Unix(),
		Config: maps.Clone(g.config), data: map[int]string{},
	}
	maps.DeleteFunc(snapshot.Config, func(key, _ string) bool { return outsideSnapshots(key) })
	g.snapshots[name] = snapshot
	return snapshot
}

func (s *Server) commitSnapshot(g *guest, name string) {
	snapshot := g.snapshots[name]
	for _, v := range s.volumesIn(g, snapshot.Config) {
		snapshot.data[v.Serial] = v.Data
	}
	snapshot.State, g.config["parent"] = "", name
}

func outsideSnapshots(key string) bool {
	return isUnusedKey(key) || key == "description" || key == "parent"
}

// saveMemory notes in config the volume that holds a running VM's memory.
func (s *Server) saveMemory(g *guest, config Config, storage, name string) error {
	storage = cmp.Or(storage, g.config["vmstatestorage"], "lvm")
	v, err := s.allocate(g, storage, fmt.Sprintf("vm-%d-state-%s", g.id, name), "raw", int64(2*memoryOf(g.config)+500)*MiB)
	if err == nil {
		config["vmstate"], config["runningmachine"], config["runningcpu"] = v.ID, "pc-i440fx-10.1+pve0", "kvm64"
	}
	return err
}

func (s *Server) deleteSnapshot(c *call) (any, error) {
	g, name := c.guest, c.params["snapname"]
	return s.forkLocked(c, g.taskType("delsnapshot"), func(t *task) error {
		snapshot, err := g.snapshot(name)
		if err := cmp.Or(g.checkLock(false), err); err != nil {
			return err
		}
		if snapshot.State == "prepare" {
			err = die("could not find any snapshots to destroy; check snapshot names.")
		}
		snapshot.State = "delete"
		if err := cmp.Or(t.toilUnder(g, "snapshot-delete"), err); err != nil && !c.on("force") {
			g.config["lock"] = "snapshot-delete"
			return err
		}
		delete(g.snapshots, name)
		for _, child := range g.snapshots {
			if child.Parent == name {
				child.Parent = snapshot.Parent
			}
		}
		if g.config["parent"] == name {
			if g.config["parent"] = snapshot.Parent; snapshot.Parent == "" {
				delete(g.config, "parent")
			}
		}
		s.free(s.volume(g.node, snapshot.Config["vmstate"]))
		return nil
	}), nil
}

// rollback leaves the guest stopped, unless the snapshot holds its memory or the call asks for a start.
func (s *Server) rollback(c *call) (any, error) {
	g, name := c.guest, c.params["snapname"]
	return s.forkLocked(c, g.taskType("rollback"), func(t *task) error {
		snapshot, err := g.snapshot(name)
		if err == nil && snapshot.State != "" {
			err = die("unable to rollback to incomplete snapshot (snapstate = %s)", snapshot.State)
		}
		if err := cmp.Or(err, g.checkLock(false)); err != nil {
			return err
		}
		g.status = Stopped
		if err := t.toilUnder(g, "rollback"); err != nil {
			return err
		}
		s.restoreSnapshot(g, snapshot)
		g.config["parent"] = name
		if snapshot.Config["vmstate"] != "" {
			g.status = Running
		} else if c.on("start") {
			s.forkStart(c)
		}
		return nil
	}), nil
}

func (s *Server) restoreSnapshot(g *guest, snapshot *Snapshot) {
	before := g.config
	g.config = maps.Clone(snapshot.Config)
	maps.DeleteFunc(g.config, func(key, _ string) bool {
		return slices.Contains([]string{"vmstate", "runningmachine", "runningcpu"}, key)
	})
	for key, v := range s.volumesIn(g, g.config) {
		v.Data = snapshot.data[v.Serial]
		v.Size = cmp.Or(parseSize(parseDrive(key, g.config[key])["size"]), v.Size)
	}
	for key, value := range before {
		if outsideSnapshots(key) && !names(g.config, value) {
			g.config[key] = value
		}
	}
	// Disks that are newer than the snapshot become unused.
	for _, key := range sortedKeys(before) {
		if isVolumeKey(key) {
			s.retire(g, parseDrive(key, before[key]))
		}
	}
	if g.config["vmgenid"] != "" {
		g.config["vmgenid"] = newUUID()
	}
	clear(g.pending)
	clear(g.deletions)
}

package pvesim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cloning is a verified request for a clone.
type cloning struct {
	*call
	id     int
	full   bool
	target string
	from   Config
}

func (s *Server) clone(c *call) (any, error) {
	job, err := s.readCloning(c)
	if err != nil {
		return nil, err
	}
	return s.fork(c, "qmclone", c.guest.id, func(t *task) error {
		// The id is not reserved until the worker gets going.
		s.pause(min(s.settings.TaskDuration/2, 50*time.Millisecond))
		unlockSource, err := s.shareFileLock(c.guest.id, s.settings.FileLockTimeout)
		if err != nil {
			return err
		}
		defer unlockSource()
		unlock, err := s.lockFile(job.id, s.settings.FileLockTimeout/10)
		if err != nil {
			return err
		}
		defer unlock()
		if _, err := s.guestOn(c.node, kindVM, c.guest.id); err != nil {
			return err
		}
		if job, err = s.readCloning(c); err != nil {
			return err
		}
		return s.runClone(t, job)
	}), nil
}

func (s *Server) readCloning(c *call) (job cloning, err error) {
	source := c.guest
	job = cloning{call: c, id: c.number("newid", 0), target: cmp.Or(c.params["target"], c.node), from: maps.Clone(source.config)}
	job.full = c.on("full") || !c.has("full") && !source.isTemplate()
	if err := cmp.Or(s.checkNewGuest(c, job.id), source.checkLock(false)); err != nil {
		return job, err
	}
	if _, known := s.nodeIsUp[job.target]; !known {
		return job, die("no such cluster node '%s'", job.target)
	}
	if c.has("snapname") {
		snapshot, err := source.snapshot(c.params["snapname"])
		if err != nil {
			return job, err
		}
		job.from = maps.Clone(snapshot.Config)
	}
	for _, name := range []string{"storage", "format"} {
		if c.has(name) && !job.full {
			return job, die("parameter '%s' not allowed for linked clones", name)
		}
	}
	if c.has("storage") {
		storage, err := s.storageOn(c.node, c.params["storage"])
		if err != nil {
			return job, err
		}
		if job.target != c.node && !storage.Shared {
			return job, die("can't clone to non-shared storage '%s'", storage.Name)
		}
	}
	if err := s.checkClonedDisks(job); err != nil {
		return job, err
	}
	if s.guests[job.id] != nil {
		return job, die("unable to create VM %d: config file already exists", job.id)
	}
	return job, nil
}

func (s *Server) checkClonedDisks(job cloning) error {
	volumes := s.volumesIn(job.guest, job.from)
	for _, key := range sortedKeys(volumes) {
		switch v := volumes[key]; {
		case !isDriveKey(key):
		case job.target != job.node && v.Node != "":
			return die("can't clone VM to node '%s' (VM uses local storage)", job.target)
		case !job.full && !v.isBase() && !isCloudInitVolume(v.ID):
			return die("Linked clone feature is not supported for '%s' (%s)", v.ID, key)
		default:
			if err := job.user.need("/storage/"+cmp.Or(job.params["storage"], storageName(v.ID)), "Datastore.AllocateSpace"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) runClone(t *task, job cloning) error {
	if !s.settings.OldCloneLog {
		t.logf("creating a clone of VM %d with ID %d", job.guest.id, job.id)
	}
	g := newGuest(job.id, kindVM, job.node, Config{"lock": "clone", "description": "qmclone temporary file"})
	s.guests[g.id] = g
	config := clonedConfig(job)
	if err := s.cloneDrives(t, job, g, config); err != nil {
		delete(s.guests, g.id)
		return die("clone failed: %s", err)
	}
	g.config, g.node, g.pool, g.quirks = config, job.target, job.params["pool"], job.guest.quirks
	return nil
}

// cloneDrives writes the configuration after each drive, with the drives so far. The last drive takes the time.
func (s *Server) cloneDrives(t *task, job cloning, g *guest, config Config) error {
	volumes := s.volumesIn(job.guest, config)
	if len(volumes) == 0 {
		return t.toil()
	}
	var made []*Volume
	keys := sortedKeys(volumes)
	for i, key := range keys {
		t.logf("create %s clone of drive %s (%s)", map[bool]string{true: "full", false: "linked"}[job.full], key, volumes[key].ID)
		v, err := s.cloneVolume(job, g, volumes[key])
		if made = append(made, v); err == nil && i == len(keys)-1 {
			err = t.toilOnCopy(v)
		}
		if err != nil {
			for _, v := range made {
				s.free(v)
			}
			return err
		}
		d := parseDrive(key, config[key])
		d["file"], d["size"] = v.ID, printSize(v.Size)
		config[key] = d.String()
		g.config = maps.Clone(config)
		maps.DeleteFunc(g.config, func(key, _ string) bool { return slices.Contains(keys[i+1:], key) })
		g.config["lock"] = "clone"
	}
	return nil
}

func (s *Server) cloneVolume(job cloning, g *guest, source *Volume) (*Volume, error) {
	storage := cmp.Or(job.params["storage"], storageName(source.ID))
	v, err := s.copyVolume(source, g, storage, cmp.Or(job.params["format"], source.Format))
	if err != nil {
		return nil, err
	}
	if snapshot := job.guest.snapshots[job.params["snapname"]]; snapshot != nil {
		v.Data = snapshot.data[source.Serial]
	}
	if !job.full && source.isBase() {
		v.Base = source.Serial
		if s.storages[storage].File {
			s.place(v, g.node, source.ID+"/"+strings.TrimPrefix(v.ID, storage+":"))
		}
	}
	return v, nil
}

func clonedConfig(job cloning) Config {
	config := Config{}
	for key, value := range job.from {
		switch family(key) {
		case "template", "parent", "snaptime", "vmstate", "runningmachine", "runningcpu", "unused":
		case "net":
			nic := parse("net", value)
			delete(nic, "macaddr")
			config[key] = printNIC(nic)
		default:
			config[key] = value
		}
	}
	smbios := parse("smbios", config["smbios1"])
	smbios["uuid"] = newUUID()
	config["smbios1"] = smbios.join("")
	if config["vmgenid"] != "" {
		config["vmgenid"] = newUUID()
	}
	config["name"] = cmp.Or(job.params["name"], "Copy-of-VM-"+cmp.Or(config["name"], strconv.Itoa(job.guest.id)))
	if description := strings.TrimRight(job.params["description"], " \t\r\n"); description != "" {
		config["description"] = description
	}
	return config
}

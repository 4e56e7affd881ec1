package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// createContainer does not simulate a restore. Without one, force overwrites nothing.
func (s *Server) createContainer(c *call) (any, error) {
	id, values := c.number("vmid", 0), containerValues(c.params)
	delete(values, "unprivileged")
	draft := newGuest(id, kindContainer, c.node, Config{"unprivileged": cmp.Or(c.params["unprivileged"], "1")})
	draft.pool = c.params["pool"]
	if err := s.checkCreation(c, draft, values); err != nil {
		return nil, err
	}
	g, err := s.reserve(c, id, "create")
	if err != nil {
		return nil, err
	}
	return s.fork(c, "vzcreate", id, func(t *task) error {
		archive, err := s.existingVolume(c.node, c.params["ostemplate"])
		if err = cmp.Or(err, t.toil()); err == nil {
			system, _, _ := strings.Cut(path.Base(archive.ID), "-")
			config := Config{"arch": "amd64", "ostype": system, "hostname": fmt.Sprint("CT", id), "memory": "512", "swap": "512"}
			if rule, _ := containerRules().find("ostype"); rule.check(system) != "" {
				config["ostype"] = "unmanaged"
			}
			if maps.Copy(config, values); draft.config["unprivileged"] == "1" {
				config["unprivileged"] = "1"
			}
			err = s.furnish(g, config)
		}
		if err != nil {
			delete(s.guests, id)
			return die("unable to create CT %d - %s", id, err)
		}
		if root := s.volumesIn(g, g.config)["rootfs"]; root != nil {
			root.Data = archive.Data
		}
		g.login = Login{Password: c.params["password"], Keys: c.params["ssh-public-keys"]}
		s.finishCreation(c, g)
		return nil
	}), nil
}

// checkCreation also completes the root disk among the values.
func (s *Server) checkCreation(c *call, draft *guest, values Config) error {
	storage, source := cmp.Or(c.params["storage"], "local"), c.params["ostemplate"]
	if draft.config["unprivileged"] == "0" {
		if err := c.user.need("/", "Sys.Modify"); err != nil {
			return err
		}
	}
	if c.has("password") && len(c.params["password"]) < 5 {
		return badParam("password", "value must be at least 5 characters long")
	} else if other := s.guests[draft.id]; other != nil {
		return die("%s already exists on node '%s'", other, other.node)
	}
	if _, err := strconv.ParseFloat(values["rootfs"], 64); err == nil {
		values["rootfs"] = storage + ":" + values["rootfs"]
	}
	err := cmp.Or(checkSSHKeys(url.PathEscape(c.params["ssh-public-keys"])), s.checkNewGuest(c, draft.id),
		c.user.mayWriteContainer(draft, values), c.mayTagNewGuest(draft.id), c.user.maySeeStorage(storageName(source)))
	if err != nil {
		return err
	} else if !strings.Contains(source, ":vztmpl/") {
		return die("unable to use volume %s - content type needs to be 'vztmpl'", source)
	}
	if values["rootfs"] == "" && slices.ContainsFunc(sortedKeys(values), isMountKey) {
		return die("mount points configured, but 'rootfs' not set - aborting")
	}
	values["rootfs"] = cmp.Or(values["rootfs"], storage+":4")
	for _, key := range sortedKeys(values) {
		if d := parseDrive(key, values[key]); isMountKey(key) && d.hasVolume() {
			_, err := s.storageOn(c.node, storageName(d["file"]))
			if err := cmp.Or(err, c.user.need("/storage/"+storageName(d["file"]), "Datastore.AllocateSpace")); err != nil {
				return err
			}
		}
	}
	return nil
}

// cloneContainer locks the source and writes the copy's settings within the request, so clones of one source exclude each other.
func (s *Server) cloneContainer(c *call) (any, error) {
	source := c.guest
	job := cloning{call: c, id: c.number("newid", 0), target: cmp.Or(c.params["target"], c.node), from: maps.Clone(source.config)}
	job.full = c.on("full") || !c.has("full") && !source.isTemplate()
	if err := cmp.Or(s.checkNewGuest(c, job.id), source.checkLock(false), s.checkContainerClone(job)); err != nil {
		return nil, err
	}
	g, err := s.reserve(c, job.id, "create")
	if err != nil {
		return nil, err
	}
	for key, value := range job.from {
		if nic := parse("veth", value); family(key) == "net" {
			delete(nic, "hwaddr")
			g.config[key] = printVeth(nic.join(""))
		} else if !isVolumeKey(key) && key != "template" && key != "parent" {
			g.config[key] = value
		}
	}
	maps.Copy(g.config, containerValues(c.params))
	source.config["lock"], g.quirks = "disk", source.quirks
	return s.fork(c, "vzclone", source.id, func(t *task) error {
		t.logf("creating a clone of container %d with ID %d", source.id, g.id)
		err := s.cloneMounts(t, job, g)
		if delete(source.config, "lock"); err != nil {
			s.freeOwnVolumes(g)
			delete(s.guests, g.id)
			return die("clone failed: %s", err)
		}
		delete(g.config, "lock")
		g.node, g.pool = job.target, c.params["pool"]
		return nil
	}), nil
}

func (s *Server) checkContainerClone(job cloning) error {
	if _, known := s.nodeIsUp[job.target]; !known {
		return die("no such cluster node '%s'", job.target)
	} else if job.has("storage") && !job.full {
		return die("parameter 'storage' not allowed for linked clones")
	}
	for _, key := range sortedKeys(job.from) {
		if err := job.user.mayUseBridge(job.from[key]); family(key) == "net" && err != nil {
			return err
		} else if !isMountKey(key) {
			continue
		}
		v := s.volumesIn(job.guest, job.from)[key]
		if v == nil {
			return die("unable to clone mountpoint '%s' (type bind)", key)
		}
		storage, err := s.storageOn(job.node, cmp.Or(job.params["storage"], storageName(v.ID)))
		switch err := cmp.Or(err, job.user.need("/storage/"+storage.Name, "Datastore.AllocateSpace")); {
		case err != nil:
			return err
		case job.target != job.node && job.has("storage") && !storage.Shared:
			return die("can't clone to non-shared storage '%s'", storage.Name)
		case job.full && job.guest.isUp():
			return die("Full clone of a running container is only possible from a snapshot")
		case !job.full && (!v.isBase() || storage.File):
			return die("Linked clone feature for '%s' is not available", v.ID)
		case job.target != job.node && !storage.Shared:
			return die("can't clone CT to node '%s' (CT uses local storage)", job.target)
		}
	}
	return nil
}

func (s *Server) cloneMounts(t *task, job cloning, g *guest) error {
	volumes := s.volumesIn(job.guest, job.from)
	for _, key := range slices.DeleteFunc(sortedKeys(volumes), isUnusedKey) {
		v, err := s.cloneVolume(job, g, volumes[key])
		if err == nil {
			err = t.toilOnCopy(v)
		}
		if err != nil {
			s.free(v)
			return err
		}
		d := parseDrive(key, job.from[key])
		d["file"] = v.ID
		g.config[key] = d.mountString()
	}
	return nil
}

// makeContainerTemplate starts a task and, like the server, does not return its id.
func (s *Server) makeContainerTemplate(c *call) (any, error) {
	unlock, err := s.lockGuest(c)
	if err != nil {
		return nil, err
	}
	g := c.guest
	if err := cmp.Or(g.checkLock(false), g.checkConvertible(false)); err != nil {
		unlock()
		return nil, err
	}
	s.fork(c, "vztemplate", g.id, func(t *task) error {
		defer unlock()
		volumes, keys := s.volumesIn(g, g.config), slices.DeleteFunc(sortedKeys(g.config), func(key string) bool { return !isMountKey(key) })
		for _, key := range keys {
			if volumes[key] == nil {
				return die("Template feature is not available for '%s'", parseDrive(key, g.config[key])["file"])
			}
		}
		if err := t.toil(); err != nil {
			return err
		}
		for _, key := range keys {
			d := parseDrive(key, g.config[key])
			d["file"] = s.makeBase(g, volumes[key])
			g.config[key] = d.mountString()
		}
		g.config["template"] = "1"
		return nil
	})
	return nil, nil
}

// onlyIf wraps a handler so that the request fails unless the container is running or stopped, as up says.
func onlyIf(up bool, handle func(*Server, *call) (any, error)) func(*Server, *call) (any, error) {
	return func(s *Server, c *call) (any, error) {
		if c.guest.isUp() != up {
			return nil, die("%s %s running", c.guest, map[bool]string{true: "not", false: "already"}[up])
		}
		return handle(s, c)
	}
}

// rebootContainer stops and starts in one task.
func (s *Server) rebootContainer(c *call) (any, error) {
	return s.forkLocked(c, "vzreboot", func(t *task) error {
		err := s.powerDown(t, c)
		if err == nil {
			s.boot(c.guest)
		}
		return err
	}), nil
}

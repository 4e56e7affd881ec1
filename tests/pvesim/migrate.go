package pvesim

import (
	"cmp"
	"strings"
)

func (s *Server) migrate(c *call) (any, error) {
	g, target := c.guest, c.params["target"]
	switch _, known := s.nodeIsUp[target]; {
	case target == c.node:
		return nil, badParam("target", "target is local node.")
	case !known:
		return nil, die("no such cluster node '%s'", target)
	case g.checkLock(false) != nil:
		return nil, g.checkLock(false)
	case g.isUp() && !c.on("online"):
		return nil, die("can't migrate running VM without --online")
	case g.ha != "":
		return s.askHA(c, "hamigrate", "", func() {
			g.haMoving = true
			s.pause(s.settings.HADelay)
			if g.haMoving = false; !g.quirks.HACannotMove {
				s.relocate(g, target)
			}
		}), nil
	}
	return s.forkLocked(c, "qmigrate", func(t *task) error {
		t.logf("starting migration of VM %d to node '%s'", g.id, target)
		err := cmp.Or(g.checkLock(false), s.checkMigration(t, c))
		if err == nil {
			g.config["lock"] = "migrate"
			err = t.toil()
			delete(g.config, "lock")
		}
		if err != nil {
			// Only the log has the cause.
			t.logf("ERROR: migration aborted (duration 00:00:00): %s", err)
			return die("migration aborted")
		}
		s.mapStorage(g, c.params["targetstorage"])
		s.relocate(g, target)
		t.logf("migration finished successfully (duration 00:00:01)")
		return nil
	}), nil
}

func (s *Server) checkMigration(t *task, c *call) error {
	if !s.nodeIsUp[c.params["target"]] {
		return die("Can't connect to destination address using public key")
	}
	for _, v := range s.allVolumes(c.guest) {
		if v.Node == "" {
			continue
		}
		if _, err := s.storageOn(c.params["target"], cmp.Or(c.params["targetstorage"], storageName(v.ID))); err != nil {
			return err
		} else if isCloudInitVolume(v.ID) {
			continue
		}
		t.logf("found local disk '%s' (attached)", v.ID)
		if v.Base != 0 {
			return die("can't migrate '%s' as it's a clone of a local base volume", v.ID)
		}
		if c.guest.isUp() && !c.on("with-local-disks") {
			return die("Problem found while scanning volumes - can't live migrate attached local disks without with-local-disks option")
		}
	}
	return nil
}

// mapStorage renames the local volumes for another storage of the same kind. Shared ones stay.
func (s *Server) mapStorage(g *guest, storage string) {
	for key, v := range s.volumesIn(g, g.config) {
		if d := parseDrive(key, g.config[key]); storage != "" && v.Node != "" {
			s.place(v, g.node, storage+strings.TrimPrefix(v.ID, storageName(v.ID)))
			d["file"] = v.ID
			g.config[key] = d.String()
		}
	}
}

// relocate moves a guest with its local volumes.
func (s *Server) relocate(g *guest, node string) {
	for _, v := range s.allVolumes(g) {
		s.place(v, node, v.ID)
	}
	g.node = node
}

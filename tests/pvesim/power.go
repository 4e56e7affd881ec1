package pvesim

import (
	"cmp"
	"time"
)

func (g *guest) isHibernated() bool { return g.config["lock"] == "suspended" }

func (g *guest) taskType(verb string) string { return g.either("qm", "vz") + verb }

// askHA passes a request to the HA manager. Its task reports OK before anything has happened.
func (s *Server) askHA(c *call, taskType, state string, act func()) string {
	g := c.guest
	return s.fork(c, taskType, g.id, func(t *task) error {
		if err := t.toil(); err != nil {
			return err
		}
		g.ha = cmp.Or(state, g.ha)
		s.background(func() {
			s.pause(s.settings.HADelay)
			if s.guests[g.id] == g && (state == "" || g.ha == state) {
				act()
			}
		})
		return nil
	})
}

// boot wakes a hibernated guest as it was, and starts any other with its pending changes.
func (s *Server) boot(g *guest) {
	if g.isHibernated() {
		s.free(s.volume(g.node, g.config["vmstate"]))
		for _, key := range []string{"lock", "vmstate", "runningmachine", "runningcpu"} {
			delete(g.config, key)
		}
	} else {
		// A change that cannot be applied stays pending, and does not stop the guest from starting.
		_ = s.applyPending(g)
		g.boots++
	}
	clear(g.seeded)
	g.status = Running
}

func (s *Server) powerOff(g *guest) {
	g.status = Stopped
	_ = s.applyPending(g)
}

func (s *Server) start(c *call) (any, error) {
	g := c.guest
	if g.ha == "" {
		return s.forkStart(c), nil
	}
	return s.askHA(c, "hastart", "started", func() {
		if !g.isUp() {
			s.relocate(g, cmp.Or(g.quirks.HAStartsOn, g.node))
			s.boot(g)
		}
	}), nil
}

func (s *Server) forkStart(c *call) string {
	g := c.guest
	return s.forkLocked(c, g.taskType("start"), func(t *task) error {
		switch err := g.checkLock(c.on("skiplock") || g.isHibernated()); {
		case g.isTemplate():
			return die("you can't start a vm if it's a template")
		case err != nil:
			return err
		case g.isUp():
			return die("%s already running", g)
		}
		if err := t.toil(); err != nil {
			return err
		}
		s.boot(g)
		return nil
	})
}

func (s *Server) stop(c *call) (any, error) {
	g := c.guest
	if g.ha != "" {
		return s.askHA(c, "hastop", "stopped", func() { s.powerOff(g) }), nil
	}
	for _, t := range s.tasks {
		if c.on("overrule-shutdown") && t.VMID == g.id && t.Type == g.taskType("shutdown") {
			t.overruled = true
		}
	}
	return s.forkLocked(c, g.taskType("stop"), func(t *task) error {
		if !g.isUp() {
			return nil
		}
		if err := g.checkLock(c.on("skiplock")); err != nil {
			return err
		}
		if err := t.toil(); err != nil {
			return err
		}
		s.powerOff(g)
		return nil
	}), nil
}

func (s *Server) shutdown(c *call) (any, error) {
	g := c.guest
	if g.status == Paused && !c.on("forceStop") {
		return nil, die("VM is paused - cannot shutdown")
	}
	if g.ha != "" {
		return s.askHA(c, "hastop", "stopped", func() { s.powerOff(g) }), nil
	}
	return s.forkLocked(c, g.taskType("shutdown"), func(t *task) error { return s.powerDown(t, c) }), nil
}

// powerDown asks the guest, and holds the file lock for as long as that takes.
func (s *Server) powerDown(t *task, c *call) error {
	g := c.guest
	if !g.isUp() {
		return nil
	}
	if err := g.checkLock(c.on("skiplock")); err != nil {
		return err
	}
	if err := t.toil(); err != nil {
		return err
	}
	if g.quirks.IgnoresACPI && g.status != Paused {
		if s.await(time.Duration(c.number("timeout", 60))*time.Second, func() bool { return t.overruled }) {
			return die("received interrupt")
		}
		if !c.on("forceStop") {
			return die("%s", g.either("VM quit/powerdown failed - got timeout", "container did not stop"))
		}
		t.logf("VM still running - terminating now with SIGTERM")
	}
	s.powerOff(g)
	return nil
}

// reboot's task ends when the guest is down. Another task starts it.
func (s *Server) reboot(c *call) (any, error) {
	g := c.guest
	if g.status == Paused {
		return nil, die("VM is paused - cannot shutdown")
	}
	if !g.isUp() {
		return nil, die("%s not running", g)
	}
	return s.forkLocked(c, "qmreboot", func(t *task) error {
		if err := s.powerDown(t, c); err != nil {
			return err
		}
		s.background(func() {
			s.pause(s.settings.TaskDuration)
			s.forkStart(c)
		})
		return nil
	}), nil
}

// whileUp runs a task that needs a running, unlocked guest.
func (s *Server) whileUp(c *call, taskType string, act func() error) (any, error) {
	g := c.guest
	if !g.isUp() {
		return nil, die("%s not running", g)
	}
	return s.forkLocked(c, taskType, func(t *task) error {
		if !g.isUp() {
			return die("%s not running", g)
		}
		if err := g.checkLock(c.on("skiplock")); err != nil {
			return err
		}
		toil := t.toil
		if taskType == "qmsuspend" {
			toil = func() error { return t.toilUnder(g, "suspending") }
		}
		if err := toil(); err != nil {
			return err
		}
		return act()
	}), nil
}

// reset leaves pending changes pending.
func (s *Server) reset(c *call) (any, error) {
	return s.whileUp(c, "qmreset", func() error {
		c.guest.boots++
		return nil
	})
}

func (s *Server) suspend(c *call) (any, error) {
	g := c.guest
	if !c.on("todisk") {
		return s.whileUp(c, "qmpause", func() error {
			g.status = Paused
			return nil
		})
	}
	if g.ha != "" {
		return nil, die("Cannot suspend HA managed VM to disk")
	}
	for key := range g.config {
		if family(key) == "hostpci" {
			return nil, die("cannot suspend VM to disk due to passed-through PCI device(s), which lack the possibility to save/restore their internal state")
		}
	}
	return s.whileUp(c, "qmsuspend", func() error { return s.hibernate(g, c.params["statestorage"]) })
}

func (s *Server) hibernate(g *guest, storage string) error {
	if err := s.saveMemory(g, g.config, storage, "suspend"); err != nil {
		return err
	}
	g.status, g.config["lock"] = Stopped, "suspended"
	return nil
}

func (s *Server) resume(c *call) (any, error) {
	if c.guest.isHibernated() {
		return s.forkStart(c), nil
	}
	return s.whileUp(c, "qmresume", func() error {
		c.guest.status = Running
		return nil
	})
}

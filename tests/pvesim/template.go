package pvesim

import (
	"cmp"
	"fmt"
	"strings"
)

func (g *guest) checkConvertible(oneDisk bool) error {
	switch {
	case len(g.snapshots) > 0:
		return die("unable to create template, because %s contains snapshots", g.either("VM", "CT"))
	case g.isTemplate() && !oneDisk:
		return die("you can't convert a template to a template")
	case g.isUp():
		return die("you can't convert a %s is running", g.either("VM to template if VM", "CT to template if the CT"))
	}
	return nil
}

func (s *Server) makeTemplate(c *call) (any, error) {
	g := c.guest
	check := func() error { return g.checkConvertible(c.has("disk")) }
	if err := cmp.Or(g.checkLock(false), check()); err != nil {
		return nil, err
	}
	return s.forkLocked(c, "qmtemplate", func(t *task) error {
		if err := cmp.Or(g.checkLock(false), check()); err != nil {
			return err
		}
		g.config["template"] = "1"
		if err := t.toil(); err != nil {
			return err
		}
		s.convertDisks(g, c.params["disk"])
		return nil
	}), nil
}

// convertDisks makes a base volume of one disk, or of all if only is empty.
func (s *Server) convertDisks(g *guest, only string) {
	for key, v := range s.volumesIn(g, g.config) {
		if d := parseDrive(key, g.config[key]); (isDriveKey(key) || isMountKey(key)) && !d.isCD() && !v.isBase() && cmp.Or(only, key) == key {
			d["file"] = s.makeBase(g, v)
			g.config[key] = d.mountString()
		}
	}
}

// makeBase returns the volume's new id.
func (s *Server) makeBase(g *guest, v *Volume) string {
	s.place(v, g.node, strings.Replace(v.ID, fmt.Sprintf("vm-%d-", v.Owner), fmt.Sprintf("base-%d-", v.Owner), 1))
	return v.ID
}

// becomesBase tells whether a template gets the drive as a base volume. That holds for every new one, unless it is imported
// from a volume.
func (d drive) becomesBase() bool {
	_, isNew := d.newSize()
	return isNew && !strings.Contains(d["import-from"], ":")
}

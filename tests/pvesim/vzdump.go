package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (s *Server) needOnID(user Account, id int, privilege string) error {
	if g := s.guests[id]; g != nil {
		return user.needOnGuest(id, g.pool, privilege)
	}
	return user.needOnGuest(id, "", privilege)
}

func (s *Server) mayUseBackup(user Account, v *Volume) error {
	return cmp.Or(user.need("/storage/"+storageName(v.ID), "Datastore.AllocateSpace"), s.needOnID(user, v.Of, "VM.Backup"))
}

// vzdump only backs up the guests of its node. With none there, it answers OK in place of a task's id.
func (s *Server) vzdump(c *call) (any, error) {
	storage := "/storage/" + c.params["storage"]
	if c.has("bwlimit") || c.has("performance") {
		if err := c.user.need("/", "Sys.Modify"); err != nil {
			return nil, err
		}
	}
	if err := c.user.need(storage, "Datastore.Allocate"); err != nil && c.has("prune-backups") {
		return nil, err
	}
	if buffer := parse("fleecing", c.params["fleecing"])["storage"]; buffer != "" {
		if err := c.user.need("/storage/"+buffer, "Datastore.AllocateSpace"); err != nil {
			return nil, err
		}
	}
	ids, err := s.guestsToDump(c)
	if err != nil || len(ids) == 0 && !c.on("all") {
		return "OK", err
	} else if err := c.user.need(storage, "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	subject := 0
	if len(ids) == 1 {
		subject = ids[0]
	}
	return s.fork(c, "vzdump", subject, func(t *task) error {
		s.await(time.Hour, func() bool { t.dieIfDoomed(); return !s.dumping[c.node] })
		s.dumping[c.node] = true
		defer delete(s.dumping, c.node)
		return s.dumpAll(t, c, ids)
	}), nil
}

// guestsToDump counts an id that no guest has as the node's own.
func (s *Server) guestsToDump(c *call) (ids []int, err error) {
	switch {
	case c.has("pool") && !s.hasPool(c.params["pool"]):
		return nil, die("pool '%s' does not exist", c.params["pool"])
	case c.has("pool"):
		ids = s.poolGuests(c.params["pool"])
	case c.on("all"):
		ids = sortedKeys(s.guests)
	}
	for _, word := range splitList(c.params["vmid"]) {
		id, _ := strconv.Atoi(word)
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(ids, func(id int) bool { return s.guests[id] != nil && s.guests[id].node != c.node }), nil
}

// dumpAll goes on after a guest has failed. Only with all does it skip those that the user may not back up.
func (s *Server) dumpAll(t *task, c *call, ids []int) (err error) {
	t.logf("INFO: starting new backup job: vzdump --storage %s", c.params["storage"])
	if storage, err := s.storageOn(c.node, c.params["storage"]); err != nil || !storage.File {
		return die("could not get storage information for '%s': %s", c.params["storage"], cmp.Or(err, die("wrong content type")))
	}
	ids = slices.DeleteFunc(ids, func(id int) bool {
		denial := s.needOnID(c.user, id, "VM.Backup")
		if !c.on("all") {
			err = cmp.Or(err, denial)
		}
		return denial != nil
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		if failure := s.dump(t, c, id); failure != nil {
			t.logf("ERROR: Backup of VM %d failed - %s", id, failure)
			err = die("job errors")
		}
	}
	t.logf("INFO: Backup job finished %s", map[bool]string{true: "successfully", false: "with errors"}[err == nil])
	return err
}

func (s *Server) dump(t *task, c *call, id int) error {
	g := s.guests[id]
	if g == nil {
		return die("unable to find VM '%d'", id)
	} else if err := g.checkLock(false); err != nil {
		return err
	} else if err := t.toilUnder(g, "backup"); err != nil {
		return err
	}
	ending := map[string]string{"1": ".lzo", "lzo": ".lzo", "gzip": ".gz", "zstd": ".zst"}[c.params["compress"]]
	v := &Volume{Of: id, Size: GiB, Format: g.either("vma", "tar") + ending, Serial: s.nextSerial(), Protected: c.on("protected"), backedUp: Config{}}
	v.Notes = strings.NewReplacer("{{guestname}}", g.name(), "{{vmid}}", strconv.Itoa(id), "{{node}}", g.node).Replace(c.params["notes-template"])
	maps.Copy(v.backedUp, g.config)
	volumes := s.volumesIn(g, g.config)
	for _, key := range sortedKeys(volumes) {
		if !isCloudInitVolume(volumes[key].ID) {
			v.Data, v.backedUp[key] = cmp.Or(v.Data, volumes[key].Data), fmt.Sprint(storageName(volumes[key].ID), ":", float64(volumes[key].Size)/float64(GiB))
		}
	}
	// The name holds the time in seconds. Real backups take longer than that, so the time is advanced until the name is
	// free.
	for at := time.Now().In(Zone); v.ID == "" || s.volume(g.node, v.ID) != nil; at = at.Add(time.Second) {
		v.Time, v.ID = at.Unix(), fmt.Sprintf("%s:backup/vzdump-%s-%d-%s.%s", c.params["storage"], g.kind, id, at.Format("2006_01_02-15_04_05"), v.Format)
	}
	s.place(v, g.node, v.ID)
	t.logf("INFO: Finished Backup of VM %d", id)
	s.pruneBackups(c, g, v)
	return nil
}

// extractConfig gives the guest's configuration file as it was, in which the description is a comment.
func (s *Server) extractConfig(c *call) (any, error) {
	v, err := s.existingVolume(c.node, c.params["volume"])
	if err != nil {
		return nil, err
	} else if err := s.needOnID(c.user, v.Of, "VM.Backup"); err != nil {
		return nil, err
	} else if !s.isListedFor(c.user, v) {
		return nil, s.mayUseBackup(c.user, v)
	} else if v.backedUp == nil {
		return nil, die("ERROR: archive contains no configuration file")
	}
	var text strings.Builder
	for line := range strings.Lines(v.backedUp["description"]) {
		fmt.Fprintf(&text, "#%s\n", strings.TrimSuffix(line, "\n"))
	}
	for _, key := range sortedKeys(v.backedUp) {
		if key != "description" && key != "lock" && key != "parent" && family(key) != "unused" {
			fmt.Fprintf(&text, "%s: %s\n", key, v.backedUp[key])
		}
	}
	return text.String(), nil
}

// AgeBackups makes all backups older. Their names stay.
func (s *Server) AgeBackups(by time.Duration) {
	defer s.enter()()
	for _, v := range s.sortedVolumes() {
		if v.Of != 0 {
			v.Time -= int64(by.Seconds())
		}
	}
}

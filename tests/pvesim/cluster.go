package pvesim

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
)

// sample holds the facts about a guest that the cluster list only refreshes now and then.
type sample struct {
	name, status string
	template     bool
	memory, cpus int
}

func (g *guest) sample() sample {
	cores, _ := strconv.Atoi(cmp.Or(g.config["cores"], "1"))
	sockets, _ := strconv.Atoi(cmp.Or(g.config["sockets"], "1"))
	return sample{name: g.name(), status: g.status, template: g.isTemplate(), memory: memoryOf(g.config), cpus: cores * sockets}
}

func (s *Server) sampleGuests() {
	s.sampledAt = time.Now()
	clear(s.samples)
	for id, g := range s.guests {
		if s.nodeIsUp[g.node] {
			s.samples[id] = g.sample()
		}
	}
}

func (s *Server) version(*call) (any, error) {
	return object{"version": "9.1.1", "release": "9.1", "repoid": "0123456789abcdef"}, nil
}

func (s *Server) nextID(c *call) (any, error) {
	id := c.number("vmid", 100)
	if c.has("vmid") && s.guests[id] != nil {
		return nil, badParam("vmid", "VM %d already exists", id)
	}
	for s.guests[id] != nil {
		id++
	}
	return strconv.Itoa(id), nil
}

func (s *Server) nodeEntries() (list []object) {
	for _, node := range sortedKeys(s.nodeIsUp) {
		status := map[bool]string{true: "online", false: "offline"}[s.nodeIsUp[node]]
		list = append(list, object{"id": "node/" + node, "type": "node", "node": node, "status": status})
	}
	return list
}

func (s *Server) listNodes(*call) (any, error) { return s.nodeEntries(), nil }

func (s *Server) clusterStatus(c *call) (any, error) {
	list := []object{{"id": "cluster", "type": "cluster", "name": "sim", "nodes": len(s.nodeIsUp), "quorate": flag(!s.settings.NoQuorum)}}
	for i, node := range sortedKeys(s.nodeIsUp) {
		list = append(list, object{
			"id": "node/" + node, "type": "node", "name": node, "nodeid": i + 1, "online": flag(s.nodeIsUp[node]), "local": flag(i == 0),
		})
	}
	return list, c.user.need("/", "Sys.Audit")
}

func (s *Server) resources(c *call) (any, error) {
	list := []object{}
	wanted := func(kind string) bool { return cmp.Or(c.params["type"], kind) == kind }
	if wanted("vm") {
		list = append(list, s.guestEntries(c.user.sees)...)
	}
	if wanted("node") {
		list = append(list, s.nodeEntries()...)
	}
	for _, node := range sortedKeys(s.nodeIsUp) {
		for _, name := range sortedKeys(s.storages) {
			if storage := s.storages[name].describe(); wanted("storage") && c.user.has("/storage/"+name, "Datastore.Audit") {
				list = append(list, object{
					"id": "storage/" + node + "/" + name, "type": "storage", "node": node, "storage": name, "status": "available",
					"plugintype": storage["type"], "content": storage["content"], "shared": storage["shared"],
				})
			}
		}
	}
	return list, nil
}

func (s *Server) guestEntries(keep func(*guest) bool) []object {
	if s.settings.ListLag == 0 {
		s.sampleGuests()
	}
	list := []object{}
	for _, id := range sortedKeys(s.guests) {
		g := s.guests[id]
		if !keep(g) {
			continue
		}
		entry := object{"id": fmt.Sprintf("%s/%d", g.kind, id), "type": g.kind, "vmid": id, "node": g.node, "status": "unknown"}
		setIfAny(entry, Config{"pool": g.pool, "hastate": g.ha, "lock": g.config["lock"], "tags": g.config["tags"]})
		if seen, ok := s.samples[id]; ok {
			maps.Copy(entry, seen.usage())
			entry["template"], entry["maxcpu"] = flag(seen.template), seen.cpus
		}
		list = append(list, entry)
	}
	return list
}

func (seen sample) usage() object {
	return object{
		"name": seen.name, "status": seen.status, "maxmem": int64(seen.memory) * MiB, "uptime": 60 * flag(seen.status != Stopped),
		"cpu": 0, "mem": 0, "disk": 0, "maxdisk": 0, "netin": 0, "netout": 0, "diskread": 0, "diskwrite": 0,
	}
}

func setIfAny(entry object, values Config) {
	for key, value := range values {
		if strings.TrimSpace(value) != "" {
			entry[key] = value
		}
	}
}

// liveStatus calls a paused guest running; only qmpstatus tells them apart.
func (g *guest) liveStatus(withQMP bool) object {
	now := g.sample()
	status := now.usage()
	status["vmid"], status["cpus"] = g.id, now.cpus
	setIfAny(status, Config{"lock": g.config["lock"], "tags": g.config["tags"]})
	if g.isUp() {
		status["status"], status["pid"] = Running, 1000+g.id
	}
	if now.template {
		status["template"] = 1
	}
	if g.kind == kindContainer {
		status["type"] = kindContainer
	} else if withQMP {
		status["qmpstatus"] = g.status
	}
	return status
}

func (s *Server) listGuests(c *call) (any, error) {
	list := []object{}
	// The real server lists them in the order of a Perl hash, so the order is random here too.
	for _, g := range s.guests {
		if g.node == c.node && g.kind == c.kind && c.user.sees(g) {
			list = append(list, g.liveStatus(c.on("full")))
		}
	}
	return list, nil
}

func (s *Server) currentStatus(c *call) (any, error) {
	g := c.guest
	status, ha := g.liveStatus(true), object{"managed": flag(g.ha != "")}
	setIfAny(ha, Config{"state": g.ha})
	if g.haMoving {
		ha["state"] = "migrate"
	}
	status["ha"] = ha
	if g.hasAgent() {
		status["agent"] = 1
	}
	return status, nil
}

func (s *Server) listHA(c *call) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(s.guests) {
		if g, kind := s.guests[id], s.guests[id].either("vm", "ct"); g.ha != "" && cmp.Or(c.params["type"], kind) == kind {
			list = append(list, object{"sid": fmt.Sprintf("%s:%d", kind, id), "type": kind, "state": g.ha})
		}
	}
	return list, c.user.need("/", "Sys.Audit")
}

func (s *Server) addHA(c *call) (any, error) {
	if err := c.user.need("/", "Sys.Console"); err != nil {
		return nil, err
	}
	id, _ := strconv.Atoi(strings.TrimLeft(c.params["sid"], "vmct:"))
	if s.guests[id] == nil {
		return nil, die("unable to find configuration file for VM %d", id)
	}
	s.guests[id].ha = cmp.Or(c.params["state"], "started")
	return nil, nil
}

// checkNewGuest decides whether the caller may take an id, in a pool or outside.
func (s *Server) checkNewGuest(c *call, id int) error {
	pool := c.params["pool"]
	if pool != "" && !s.hasPool(pool) {
		return refusal(403, "Permission check failed (pool '%s' does not exist)", pool)
	}
	if c.user.needOnGuest(id, pool, "VM.Allocate") != nil {
		return errBareDenial
	}
	return nil
}

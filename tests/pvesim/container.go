package pvesim

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// staleContainer is how the routes of containers word a digest that does not match.
const staleContainer = "detected modified configuration - file changed by other user? Try again."

func isMountKey(key string) bool { return key == "rootfs" || family(key) == "mp" }

// containerValues picks the configuration keys from some parameters, and rewrites the texts as the server does.
func containerValues(params map[string]string) Config {
	values := Config{}
	for key, value := range params {
		if _, known := containerRules().find(key); !known {
			continue
		}
		switch key {
		case "description":
			value = strings.TrimRight(value, "\n")
		case "tags":
			value = sortTags(value)
		case "nameserver", "searchdomain":
			value = strings.Join(splitList(value), " ")
		case "cpuunits":
			units, _ := strconv.Atoi(value)
			value = strconv.Itoa(min(units, 10000))
		}
		values[key] = value
	}
	return values
}

// printVeth prints a container's network device, and generates a MAC address if it has none.
func printVeth(value string) string {
	nic := parse("veth", value)
	nic["type"], nic["hwaddr"] = "veth", cmp.Or(nic["hwaddr"], newMAC())
	return nic.join("name="+nic["name"], "name")
}

// updateContainer works within the request. Nothing is stored unless all of it can be.
func (s *Server) updateContainer(c *call) (any, error) {
	values, removed, reverted := containerValues(c.params), splitList(c.params["delete"]), splitList(c.params["revert"])
	if len(values)+len(removed)+len(reverted) == 0 {
		return nil, die("no options specified")
	}
	unlock, err := s.lockGuest(c)
	if err != nil {
		return nil, err
	}
	defer unlock()
	g := c.guest
	touched := maps.Clone(values)
	for _, key := range slices.Concat(removed, reverted) {
		if _, known := containerRules().find(key); !known {
			return nil, badParam("delete", "unknown option '%s'", key)
		} else if _, twice := touched[key]; twice {
			return nil, badParam("delete", "you can't use '-%s' and -delete %[1]s' at the same time", key)
		}
		touched[key] = ""
	}
	err = cmp.Or(g.checkLock(false), g.checkDigest(c.params["digest"]), c.user.mayWriteContainer(g, touched), s.checkContainerUpdate(g, values, removed))
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Concat(reverted, removed) {
		delete(g.pending, key)
		delete(g.deletions, key)
		if g.config[key] != "" && slices.Contains(removed, key) {
			g.deletions[key] = isUnusedKey(key)
		}
	}
	for key, value := range values {
		delete(g.deletions, key)
		if g.pending[key] = value; value == g.config[key] {
			delete(g.pending, key)
		}
	}
	for _, key := range sortedKeys(touched) {
		_, staged := g.pending[key]
		if _, deleted := g.deletions[key]; (staged || deleted) && (!g.isUp() || g.takesLive(key)) {
			if err := s.commitToContainer(g, key); err != nil {
				delete(g.pending, key)
				return nil, badParam(key, "unable to apply pending change %s : %s", key, err)
			}
		}
	}
	return nil, nil
}

func (s *Server) checkContainerUpdate(g *guest, values Config, removed []string) error {
	for _, key := range removed {
		switch {
		case g.merged()[key] == "":
		case key == "memory", key == "rootfs", key == "ostype":
			return die("unable to delete required option '%s'", key)
		case key == "unprivileged":
			return die("unable to delete read-only option: '%s'", key)
		case isVolumeKey(key) && g.config["protection"] == "1":
			return g.checkProtection("can't remove CT %d drive '%s'", g.id, key)
		}
	}
	for _, key := range sortedKeys(values) {
		if key == "unprivileged" {
			return die("unable to modify read-only option: '%s'", key)
		} else if !isMountKey(key) {
			continue
		}
		err := g.checkProtection("can't update CT %d drive '%s'", g.id, key)
		if d := parseDrive(key, values[key]); err == nil && d.hasVolume() {
			_, err = s.storage(storageName(d["file"]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takesLive tells whether a running container takes a key's change.
func (g *guest) takesLive(key string) bool {
	switch family(key) {
	case "description", "onboot", "startup", "protection", "hostname", "hookscript", "cores", "tags", "lock",
		"cpulimit", "cpuunits", "memory", "swap", "unused":
		return true
	case "net":
		_, removed := g.deletions[key]
		return !removed || len(key) == len("net0")
	case "mp", "dev":
		return g.config[key] == ""
	}
	return false
}

// commitToContainer applies one pending change. Like the server, it stores a rootfs as it was sent, even a request for a new
// volume.
func (s *Server) commitToContainer(g *guest, key string) error {
	switch value := g.pending[key]; {
	case value == "" && isUnusedKey(key) && g.snapshotsUse(g.config[key]):
		g.deletions[key] = false
		delete(g.config, key)
	case value == "":
	case key == "rootfs":
		delete(g.config, key)
	case family(key) == "net":
		g.pending[key] = printVeth(value)
	case family(key) == "mp":
		d := parseDrive(key, value)
		if _, err := s.realize(g, key, d); err != nil {
			return err
		}
		g.pending[key] = d.mountString()
		g.forgetUnused(d["file"])
	}
	return s.commit(g, key)
}

// mountString puts the path before the options.
func (d drive) mountString() string {
	if d["mp"] == "" {
		return d.String()
	}
	return properties(d).join(d["file"]+",mp="+d["mp"], "file", "mp")
}

// mayWriteContainer takes an empty value for a removal.
func (a Account) mayWriteContainer(g *guest, values Config) error {
	for _, key := range sortedKeys(values) {
		if err := a.mayWriteContainerKey(g, key, values[key]); err != nil && !a.isRoot() {
			return err
		}
	}
	return nil
}

func (a Account) mayWriteContainerKey(g *guest, key, value string) error {
	need := func(privilege string) error { return a.needOnGuest(g.id, g.pool, privilege) }
	switch family(key) {
	case "cores", "cpuunits", "cpulimit":
		return need("VM.Config.CPU")
	case "memory", "swap":
		return need("VM.Config.Memory")
	case "nameserver", "searchdomain", "hostname":
		return need("VM.Config.Network")
	case "net":
		return cmp.Or(need("VM.Config.Network"), a.mayUseBridge(g.config[key]), a.mayUseBridge(value))
	case "rootfs", "mp":
		d := parseDrive(key, value)
		if _, isNew := d.newSize(); isNew {
			return cmp.Or(need("VM.Config.Disk"), a.need("/storage/"+storageName(d["file"]), "Datastore.AllocateSpace"))
		} else if path.IsAbs(d["file"]) {
			return cmp.Or(need("VM.Config.Disk"), onlyForRoot("mount point type bind"))
		}
		return need("VM.Config.Disk")
	case "dev":
		return onlyForRoot("configuring device passthrough")
	case "hookscript":
		return onlyForRoot("changing the hookscript")
	case "features":
		old, next := parse("features", g.config[key]), parse("features", value)
		delete(old, "nesting")
		delete(next, "nesting")
		if g.config["unprivileged"] != "1" {
			return onlyForRoot("changing feature flags for privileged container")
		} else if !maps.Equal(old, next) {
			return onlyForRoot("changing feature flags (except nesting)")
		}
		return need("VM.Allocate")
	}
	return need("VM.Config.Options")
}

func onlyForRoot(what string) error {
	return refusal(403, "Permission check failed (%s is only allowed for root@pam)", what)
}

func (a Account) mayUseBridge(nic string) error {
	if items := parse("veth", nic); items["bridge"] != "" {
		return a.need(path.Join("/sdn/zones/localnetwork", items["bridge"], items["tag"]), "SDN.Use")
	}
	return nil
}

// resizeContainer, unlike a VM's resize, checks in the request and refuses the present size.
func (s *Server) resizeContainer(c *call) (any, error) {
	g, key := c.guest, c.params["disk"]
	check := func() (d drive, v *Volume, size int64, err error) {
		d, v, err = s.attached(g, key, "resize")
		if err := cmp.Or(g.checkLock(false), g.checkDigest(c.params["digest"]), err); err != nil {
			return nil, nil, 0, err
		}
		text, relative := strings.CutPrefix(c.params["size"], "+")
		switch size = parseSize(text) + int64(flag(relative))*v.Size; {
		case v.Owner != g.id:
			err = die("can't resize mount point owned by another container (%d)", v.Owner)
		case size < v.Size:
			err = die("unable to shrink disk size")
		case size == v.Size:
			err = die("disk is already at specified size")
		}
		// The server checks the parameter disk as if it were a setting.
		denial := c.user.needOnGuest(g.id, g.pool, "VM.Config.Options")
		return d, v, size, cmp.Or(denial, c.user.need("/storage/"+storageName(v.ID), "Datastore.AllocateSpace"), err)
	}
	if _, _, _, err := check(); err != nil {
		return nil, err
	}
	return s.forkLocked(c, "resize", func(t *task) error {
		d, v, size, err := check()
		if err == nil {
			err = t.toil()
		}
		if err == nil {
			v.Size, d["size"] = size, printSize(size)
			g.config[key] = d.mountString()
		}
		return err
	}), nil
}

package pvesim

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// update is one request to change a VM's configuration.
type update struct {
	set            Config
	remove, revert []string
	force          bool
}

// readValues picks the configuration keys from a call, verifies them and rewrites them as the server does.
func (s *Server) readValues(c *call) (Config, error) {
	values := Config{}
	for key, value := range c.params {
		if _, known := vmRules().find(key); known {
			values[key] = value
		}
	}
	if cd, given := values["cdrom"]; given {
		d := parseDrive("ide2", cd)
		d["media"] = "cdrom"
		values["ide2"] = d.String()
		delete(values, "cdrom")
	}
	for _, key := range sortedKeys(values) {
		var err error
		switch value := values[key]; {
		case isDriveKey(key):
			d := parseDrive(key, value)
			s.nameByVolume(d)
			err = cmp.Or(d.settleLimits(key), s.checkDrive(c.user, c.node, key, d))
			values[key] = d.String()
		case family(key) == "net":
			values[key] = printNIC(parse("net", value))
		case key == "sshkeys":
			err = checkSSHKeys(value)
		case key == "description":
			values[key] = strings.TrimRight(value, " \t\r\n")
		case strings.Contains(value, "\n"):
			err = badParam(key, "property contains a line feed")
		case key == "cpuunits":
			values[key] = strconv.Itoa(min(c.number(key, 0), 10000))
		case key == "vmgenid" && value == "1":
			values[key] = newUUID()
		case key == "boot":
			boot := parse("boot", value)
			values[key] = boot.join(boot["legacy"], "legacy")
		}
		if err != nil {
			return nil, err
		}
		values[key] = cmp.Or(values[key], " ")
	}
	return values, nil
}

func checkSSHKeys(encoded string) error {
	keys, _ := url.PathUnescape(encoded)
	for line := range strings.Lines(keys) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return die("SSH public key validation error")
		}
	}
	return nil
}

func checkBalloon(config Config) error {
	if balloon, _ := strconv.Atoi(config["balloon"]); balloon > memoryOf(config) {
		return die("balloon value too large (must be smaller than assigned memory)")
	}
	return nil
}

func (s *Server) readUpdate(c *call) (u update, err error) {
	u = update{remove: splitList(c.params["delete"]), revert: splitList(c.params["revert"]), force: c.on("force")}
	if u.set, err = s.readValues(c); err != nil {
		return u, err
	}
	if len(u.set)+len(u.remove)+len(u.revert) == 0 {
		return u, die("no options specified")
	}
	if i := slices.Index(u.remove, "cdrom"); i >= 0 {
		u.remove[i] = "ide2"
	}
	touched := maps.Clone(u.set)
	for option, keys := range map[string][]string{"delete": u.remove, "revert": u.revert} {
		for _, key := range keys {
			if _, known := vmRules().find(key); !known && key != "vmstate" {
				return u, badParam(option, "unknown option '%s'", key)
			}
			if _, twice := touched[key]; twice {
				return u, badParam(option, "you can't use '-%s' and '-%s' at the same time", key, option)
			}
		}
		for _, key := range keys {
			touched[key] = cmp.Or(c.guest.pending[key], c.guest.config[key])
		}
	}
	return u, c.user.mayWrite(c.guest.id, c.guest.pool, touched)
}

// updateConfig works within the request for PUT, and in a task, which inherits the file lock, for POST.
func (s *Server) updateConfig(c *call) (any, error) {
	u, err := s.readUpdate(c)
	if err != nil {
		return nil, err
	}
	unlock, err := s.lockGuest(c)
	if err != nil {
		return nil, err
	}
	g := c.guest
	after := g.merged()
	maps.Copy(after, u.set)
	if slices.Contains(u.remove, "balloon") {
		delete(after, "balloon")
	}
	if err := cmp.Or(g.checkDigest(c.params["digest"]), g.checkLock(c.on("skiplock")), checkBalloon(after)); err != nil {
		unlock()
		return nil, err
	}
	if c.method == http.MethodPut {
		defer unlock()
		return nil, s.applyUpdate(s.newTask(c, "qmconfig", g.id), g, u)
	}
	upid := s.fork(c, "qmconfig", g.id, func(t *task) error {
		defer unlock()
		t.logf("update VM %d: -%s", g.id, strings.Join(append(sortedKeys(u.set), u.remove...), " -"))
		if err := t.toil(); err != nil {
			return err
		}
		return s.applyUpdate(t, g, u)
	})
	t, patience := s.tasks[len(s.tasks)-1], time.Duration(c.number("background_delay", 0))*time.Second
	switch {
	case !s.await(patience, func() bool { return t.ExitStatus != "" }):
		return upid, nil
	case t.ExitStatus == "OK" || strings.HasPrefix(t.ExitStatus, "WARNINGS"):
		return nil, nil
	}
	return nil, die("failed to update VM %d: %s", g.id, t.ExitStatus)
}

func (s *Server) unlink(c *call) (any, error) {
	c.params["delete"] = c.params["idlist"]
	return s.updateConfig(c)
}

// applyUpdate is not atomic: what came before an error stays, most of it as a pending change.
func (s *Server) applyUpdate(t *task, g *guest, u update) error {
	for _, key := range u.revert {
		s.dropPending(g, key)
	}
	for _, key := range u.remove {
		if err := s.stageDeletion(t, g, key, u.force); err != nil {
			return err
		}
	}
	// The boot order goes last, since it may name devices of the same request.
	keys := slices.DeleteFunc(sortedKeys(u.set), func(key string) bool { return key == "boot" })
	if _, given := u.set["boot"]; given {
		keys = append(keys, "boot")
	}
	for _, key := range keys {
		if err := s.stageValue(g, key, u.set[key]); err != nil {
			return err
		}
	}
	maps.DeleteFunc(g.pending, func(key, value string) bool { return g.config[key] == value })
	if g.isUp() {
		return s.hotplugPending(g, slices.Concat(keys, u.remove))
	}
	return s.applyPending(g)
}

func (s *Server) dropPending(g *guest, key string) {
	if value, staged := g.pending[key]; staged && isDriveKey(key) {
		s.retire(g, parseDrive(key, value))
	}
	delete(g.pending, key)
	delete(g.deletions, key)
}

func (s *Server) stageDeletion(t *task, g *guest, key string, force bool) error {
	value := cmp.Or(g.config[key], g.pending[key])
	switch {
	case value == "":
		t.logf("cannot delete '%s' - not set in current configuration!", key)
		return nil
	case isUnusedKey(key), key == "vmstate":
		if err := g.checkProtection("can't remove unused disk '%s'", value); err != nil {
			return err
		}
		if err := s.discard(g, parseDrive(key, value)); err != nil {
			return err
		}
		delete(g.config, key)
		return nil
	case isDriveKey(key):
		if err := g.checkProtection("can't remove drive '%s'", key); err != nil {
			return err
		}
	}
	s.dropPending(g, key)
	if _, inEffect := g.config[key]; inEffect {
		g.deletions[key] = force
	}
	if order := bootOrder(g.merged()); slices.Contains(order, key) {
		g.pending["boot"] = printBootOrder(slices.DeleteFunc(order, func(device string) bool { return device == key }))
	}
	return nil
}

func (s *Server) stageValue(g *guest, key, value string) (err error) {
	merged := g.merged()
	switch {
	case merged[key] == value && key != "cipassword":
		return nil
	case isDriveKey(key):
		if value, err = s.stageDrive(g, key, parseDrive(key, value)); err != nil {
			return err
		}
	case key == "tags":
		value = cmp.Or(sortTags(value), " ")
	case key == "cipassword":
		if !isWindows(merged) && !isPasswordHash(value) {
			value = hashPassword(value, newSalt())
		}
		// This key is never pending, so it does not show in the cloud-init list either.
		g.config[key] = value
		return nil
	case key == "boot":
		order := bootOrder(Config{"boot": value})
		for _, device := range order {
			if merged[device] == "" {
				return die("invalid bootorder: device '%s' does not exist'", device)
			}
		}
		if len(order) > 0 {
			value = printBootOrder(order)
		}
		if len(order) > 0 && g.config["bootdisk"] != "" {
			g.deletions["bootdisk"] = false
		}
	}
	g.pending[key] = value
	delete(g.deletions, key)
	return nil
}

func (s *Server) stageDrive(g *guest, key string, d drive) (string, error) {
	merged := g.merged()
	old := parseDrive(key, merged[key])
	for _, other := range sortedKeys(merged) {
		if d.isCloudInit() && other != key && isDriveKey(other) && parseDrive(other, merged[other]).isCloudInit() {
			return "", die("%s - cloud-init drive is already attached at '%s'", key, other)
		}
	}
	if key == "tpmstate0" && old["file"] == d["file"] && cmp.Or(old["version"], "v1.2") != cmp.Or(d["version"], "v1.2") {
		return "", die("cannot change TPM state version after creation")
	}
	becomesBase := g.isTemplate() && d.becomesBase()
	made, err := s.realize(g, key, d)
	if err != nil {
		return "", err
	} else if becomesBase {
		d["file"] = s.makeBase(g, made)
	}
	if old["file"] != d["file"] {
		s.dropPending(g, key)
	}
	g.forgetUnused(d["file"])
	if order := bootOrder(merged); d.isCD() && !d.isCloudInit() && merged[key] == "" && len(order) > 0 {
		g.pending["boot"] = printBootOrder(append(order, key))
	}
	return d.String(), nil
}

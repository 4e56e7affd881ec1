package pvesim

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// isCloudInitOption leaves out ipconfigN, as the server's list of values does.
func isCloudInitOption(key string) bool {
	return slices.Contains(strings.Fields("cicustom cipassword citype ciupgrade ciuser nameserver searchdomain sshkeys"), key)
}

// noteSeeded remembers the value that a running guest's cloud-init drive was built from, before a key changes.
func (g *guest) noteSeeded(key string) {
	feeds := isCloudInitOption(key) || key == "name" || family(key) == "net" || family(key) == "ipconfig"
	if _, noted := g.seeded[key]; feeds && !noted && g.isUp() {
		g.seeded[key] = g.config[key]
	}
}

// listCloudInit lists every key that was added or removed. Of the changed keys, it lists only cloud-init's own options.
func (s *Server) listCloudInit(c *call) (any, error) {
	g, list := c.guest, []object{}
	shown := func(key, value string) string { return fmt.Sprint(g.typed(key, value)) }
	for key, old := range g.seeded {
		switch now := g.config[key]; {
		case old == now:
		case old == "":
			list = append(list, object{"key": key, "pending": shown(key, now)})
		case now == "":
			list = append(list, object{"key": key, "delete": 1})
		case isCloudInitOption(key):
			list = append(list, object{"key": key, "value": shown(key, old), "pending": shown(key, now)})
		}
	}
	for key, value := range g.config {
		if old, noted := g.seeded[key]; isCloudInitOption(key) && (!noted || old == value) {
			list = append(list, object{"key": key, "value": shown(key, value)})
		}
	}
	return list, nil
}

func (s *Server) regenerateCloudInit(c *call) (any, error) {
	err := c.guest.checkLock(false)
	if err == nil {
		clear(c.guest.seeded)
	}
	return nil, err
}

func (s *Server) dumpCloudInit(c *call) (any, error) {
	g := c.guest
	switch c.params["type"] {
	case "meta":
		return "instance-id: " + g.digest() + "\n", nil
	case "network":
		return "version: 1\nconfig: []\n", nil
	}
	text := fmt.Sprintf("#cloud-config\nhostname: %s\nmanage_etc_hosts: true\n", cmp.Or(g.config["name"], fmt.Sprint("VM", g.id)))
	if user := g.config["ciuser"]; user != "" {
		text += "user: " + user + "\n"
	}
	if password := g.config["cipassword"]; password != "" {
		if c.user.needOnGuest(g.id, g.pool, "VM.Config.Cloudinit") != nil {
			password = maskedPassword
		}
		text += "password: " + password + "\n"
	}
	if keys, _ := url.PathUnescape(g.config["sshkeys"]); strings.TrimSpace(keys) != "" {
		text += "ssh_authorized_keys:\n  - " + strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n  - ") + "\n"
	}
	return text + "chpasswd:\n  expire: False\nusers:\n  - default\n", nil
}

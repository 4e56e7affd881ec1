package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// address is a URI taken apart.
type address struct {
	driver, transport string
	user, host, port  string
	path              string
	// params has the parameters that are for the client, by lower-case name.
	params map[string]string
	// name is the URI that the daemon is asked to open.
	name string
	// shown is the URI for messages.
	shown string
}

func isClientParam(name string) bool {
	return slices.Contains([]string{
		"name", "command", "socket", "auth", "sshauth", "netcat", "keyfile", "pkipath", "known_hosts",
		"known_hosts_verify", "tls_priority", "mode", "proxy", "no_sanity", "no_verify", "no_tty", "authfile",
	}, name)
}

func parseURI(uri string) (address, error) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" {
		// The text is not repeated, because a password in it cannot be told from the rest.
		return address{}, errors.New("uri is neither a libvirt URI nor an alias in libvirt.conf; write it like qemu:///system or qemu+ssh://USER@HOST/system")
	}
	a := address{user: parsed.User.Username(), host: parsed.Hostname(), port: parsed.Port(), path: parsed.Path, params: map[string]string{}, shown: parsed.Redacted()}
	a.driver, a.transport, _ = strings.Cut(parsed.Scheme, "+")
	var forDaemon []string
	for pair := range strings.FieldsFuncSeq(parsed.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		key, escaped, _ := strings.Cut(pair, "=")
		if key = strings.ToLower(key); !isClientParam(key) {
			forDaemon = append(forDaemon, pair)
		} else if a.params[key], err = url.PathUnescape(escaped); err != nil {
			return a, fmt.Errorf("uri %s: parameter %s: %w", a.shown, key, err)
		}
	}
	a.name = a.driver + "://" + parsed.EscapedPath()
	if len(forDaemon) > 0 {
		a.name += "?" + strings.Join(forDaemon, "&")
	}
	a.name = cmp.Or(a.params["name"], a.name)
	if err := a.settleTransport(); err != nil {
		return a, fmt.Errorf("uri %s: %w", a.shown, err)
	}
	return a, nil
}

func (a *address) settleTransport() error {
	switch {
	case a.transport == "" && a.host == "":
		a.transport = "unix"
	case a.path == "" && (a.host == "system" || a.host == "session"):
		return fmt.Errorf("a slash is missing; write %s:///%s", a.driver, a.host)
	case a.transport == "":
		a.transport = "tls"
	case a.transport == "libssh" || a.transport == "libssh2":
		a.transport = "ssh"
	case a.transport == "unix" && a.host != "":
		return errors.New("a Unix socket cannot be on another host; use +ssh, or leave the host out")
	case !slices.Contains([]string{"unix", "ssh", "tcp", "tls"}, a.transport):
		return fmt.Errorf("the transport %s is not supported; use unix, ssh, tcp or tls", a.transport)
	}
	if !slices.Contains([]string{"", "auto", "direct", "legacy"}, a.params["mode"]) {
		return errors.New("mode must be auto, direct or legacy")
	}
	if !slices.Contains([]string{"", "auto", "native", "netcat"}, a.params["proxy"]) {
		return errors.New("proxy must be auto, native or netcat")
	}
	// libvirt would fall back on this host's daemon. A blank host usually comes from an empty variable, so it is refused.
	if a.transport != "unix" && a.host == "" {
		return errors.New("the host is blank; give one, or write localhost")
	}
	if socket, given := a.params["socket"]; given && strings.TrimSpace(socket) == "" {
		return errors.New("the socket is blank; give its path, or leave the parameter out")
	}
	a.host = cmp.Or(a.host, "localhost")
	return nil
}

func (a *address) flag(name string) bool { return a.params[name] != "" && a.params[name] != "0" }

// resolveURI applies the default and the aliases of the client's libvirt.conf.
func resolveURI(uri string) string {
	uri = cmp.Or(strings.TrimSpace(uri), strings.TrimSpace(os.Getenv("LIBVIRT_DEFAULT_URI")))
	if strings.Contains(uri, ":") {
		return uri
	}
	path := "/etc/libvirt/libvirt.conf"
	if os.Geteuid() != 0 {
		dir, _ := os.UserConfigDir()
		path = filepath.Join(dir, "libvirt", "libvirt.conf")
	}
	config, _ := os.ReadFile(path) //nolint:gosec // the user's own configuration, which need not exist
	return applyClientConfig(uri, string(config))
}

func applyClientConfig(uri, config string) string {
	if uri == "" {
		uri = cmp.Or(append(configValues(config, "uri_default"), systemURI)...)
	}
	for _, alias := range configValues(config, "uri_aliases") {
		if target, ok := strings.CutPrefix(alias, uri+"="); ok {
			return target
		}
	}
	return uri
}

// configValues returns the string, or the list of strings, that a libvirt configuration file gives to key.
func configValues(config, key string) (values []string) {
	tokens := regexp.MustCompile(`#.*|"[^"]*"|'[^']*'|\w+`).FindAllString(config, -1)
	var current string
	for _, token := range tokens {
		switch token[0] {
		case '#':
		case '"', '\'':
			if current == key {
				values = append(values, token[1:len(token)-1])
			}
		default:
			current = token
		}
	}
	return values
}

package lxd

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// endpoint is a server's address with what the user's configuration adds to it.
type endpoint struct {
	// Either socket or host is set.
	socket, host string
	project      string
	remote       *Remote
	// tunnel is set when the socket is this end of an SSH connection.
	tunnel *tunnel
}

func (e endpoint) String() string {
	if e.tunnel != nil {
		return e.tunnel.String()
	}
	if e.socket != "" {
		return "unix:" + e.socket
	}
	return "https://" + e.host
}

func (c *Connection) locate() (endpoint, error) {
	explicit := c.URL != "" && c.URL != c.Flavour.defaultURL()
	switch {
	case c.Remote != "" && explicit:
		return endpoint{}, errors.New("url and remote both name the server; drop one of them")
	case explicit:
		return parseURL(c.URL)
	case c.Remote == "":
		return c.findSocket()
	}
	remote, err := c.Flavour.FindRemote(c.Remote)
	if err != nil {
		return endpoint{}, err
	}
	if remote.Public || remote.Protocol == "simplestreams" || remote.Protocol == "oci" {
		return endpoint{}, fmt.Errorf("remote %q only serves images; name it in source instead", c.Remote)
	}
	var found endpoint
	if address := remote.Address(); address == "unix://" || address == "unix:" {
		found, err = c.findSocket()
	} else {
		found, err = parseURL(address)
	}
	found.remote = remote
	if remote.Project != "" {
		found.project = remote.Project
	}
	return found, err
}

func parseURL(text string) (endpoint, error) {
	text = strings.TrimSpace(text)
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		return endpoint{socket: filepath.Clean(path)}, nil
	}
	if strings.HasPrefix(text, "/") {
		return endpoint{socket: filepath.Clean(text)}, nil
	}
	parsed, err := url.Parse(text)
	if err == nil && parsed.Scheme == "ssh" && parsed.Hostname() != "" {
		return overSSH(parsed)
	}
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return endpoint{}, fmt.Errorf("%q is not a server's address; write unix:/PATH, https://HOST:8443 or ssh://USER@HOST", text)
	}
	if parsed.Port() == "" {
		return endpoint{host: net.JoinHostPort(parsed.Hostname(), "443")}, nil
	}
	return endpoint{host: parsed.Host}, nil
}

// findSocket looks for the daemon's socket. A socket named in the environment is used even if it is missing, because falling
// back from a stopped test server to the machine's real one could do harm.
func (c *Connection) findSocket() (endpoint, error) {
	var tried []string
	for _, flavour := range c.Flavour.inOrder() {
		prefix := strings.ToUpper(string(flavour))
		if path := os.Getenv(prefix + "_SOCKET"); path != "" {
			return endpoint{socket: path}, nil
		}
		if dir := os.Getenv(prefix + "_DIR"); dir != "" {
			return userSocket(filepath.Join(dir, "unix.socket")), nil
		}
		for _, path := range c.usualSockets(flavour) {
			if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
				return userSocket(path), nil
			}
			tried = append(tried, path)
		}
		// If this kind of server is installed but down, the other kind is not tried. It may have objects of the same names.
		if slices.ContainsFunc(tried, hasDatabase) {
			break
		}
	}
	return endpoint{}, fmt.Errorf("no LXD or Incus socket at %s; start the daemon, or set url", strings.Join(tried, ", "))
}

func (c *Connection) usualSockets(flavour Flavour) []string {
	first, second := c.SnapURL, lxdURL
	if flavour == Incus {
		first, second = "unix:/run/incus/unix.socket", incusURL
	}
	return []string{strings.TrimPrefix(first, "unix:"), strings.TrimPrefix(second, "unix:")}
}

// hasDatabase tells whether a daemon has ever run in the socket's folder.
func hasDatabase(socket string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(socket), "database"))
	return err == nil
}

// userSocket turns to the per-user socket of Incus or of the LXD snap when the main one is closed to this user.
func userSocket(path string) endpoint {
	for _, own := range []string{path + ".user", filepath.Join(filepath.Dir(path)+"-user", "unix.socket")} {
		if unix.Access(path, unix.W_OK) != nil && unix.Access(own, unix.W_OK) == nil {
			return endpoint{socket: own, project: fmt.Sprintf("user-%d", os.Geteuid())}
		}
	}
	return endpoint{socket: path}
}

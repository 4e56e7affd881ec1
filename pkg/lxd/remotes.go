package lxd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Remote is an entry of the lxc or incus client's configuration.
type Remote struct {
	Addr     string `yaml:"addr"`
	Protocol string `yaml:"protocol"`
	Project  string `yaml:"project"`
	AuthType string `yaml:"auth_type"`
	Public   bool   `yaml:"public"`

	name, dir string
}

// ErrUnknownRemote means that no client configuration has the name.
var ErrUnknownRemote = errors.New("no such remote")

// Address is the first of the remote's addresses.
func (r *Remote) Address() string {
	first, _, _ := strings.Cut(r.Addr, ",")
	return strings.TrimSpace(first)
}

// ServerCert is the certificate that the client pinned for the remote, if any.
func (r *Remote) ServerCert() string {
	if r == nil || r.dir == "" {
		return ""
	}
	pem, _ := os.ReadFile(filepath.Join(r.dir, "servercerts", r.name+".crt")) // without it the system's authorities decide
	return string(pem)
}

// explainLogin adds to an error about the client certificate that the remote was never meant to use one.
func (r *Remote) explainLogin(err error) error {
	if r == nil || r.AuthType == "" || r.AuthType == "tls" {
		return err
	}
	return fmt.Errorf("remote %q logs in by %s, which the modules cannot do, and so they need a trusted certificate: %w", r.name, r.AuthType, err)
}

// configDirs lists the folders of both clients, this one's first.
func (f Flavour) configDirs() (dirs []string) {
	for _, flavour := range f.inOrder() {
		dirs = append(dirs, flavour.ownConfigDirs()...)
	}
	return dirs
}

// ownConfigDirs lists the client's configuration folders, the user's before the system's.
func (f Flavour) ownConfigDirs() (dirs []string) {
	home, prefix := os.Getenv("HOME"), strings.ToUpper(string(f))
	under := func(base, path string) {
		if dir := filepath.Join(base, path); base != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	switch own := os.Getenv(prefix + "_CONF"); {
	case own != "":
		dirs = append(dirs, own)
	case f == Incus:
		platform, _ := os.UserConfigDir() // there is none without a home
		under(platform, "incus")
		under(home, ".config/incus")
	default:
		under(home, ".config/lxc")
		under(home, "snap/lxd/common/config")
	}
	if global := os.Getenv(prefix + "_GLOBAL_CONF"); global != "" {
		return append(dirs, global)
	} else if f == LXD {
		dirs = append(dirs, "/var/snap/lxd/common/global-conf")
	}
	return append(dirs, "/etc/"+string(f))
}

// FindRemote reads the clients' configuration, this flavour's first.
func (f Flavour) FindRemote(name string) (*Remote, error) {
	name = strings.TrimSuffix(name, ":")
	dirs := f.configDirs()
	for _, dir := range dirs {
		path := filepath.Join(dir, "config.yml")
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var config struct {
			Remotes map[string]*Remote `yaml:"remotes"`
		}
		if err == nil {
			err = yaml.Unmarshal(text, &config)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the remotes in %s: %w", path, err)
		}
		if remote := config.Remotes[name]; remote != nil {
			remote.name, remote.dir = name, dir
			return remote, nil
		}
	}
	if name == "local" {
		return &Remote{Addr: "unix://"}, nil
	}
	return nil, fmt.Errorf("%w %q in config.yml under %s; add it with `lxc remote add` or `incus remote add` as the user who runs the task",
		ErrUnknownRemote, name, strings.Join(dirs, ", "))
}

// Package libvirt_test runs virt, virt_pool, virt_volume and the connections against real daemons.
package libvirt_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

type args = harness.Args

func TestMain(m *testing.M) { lab.Main(m) }

// site is a daemon as one test sees it.
type site struct {
	*lab.Libvirtd
	t *testing.T
}

func shared(t *testing.T) site {
	t.Parallel()
	return site{lab.Libvirt(t), t}
}

// private is for tests that look at all of a daemon's objects.
func private(t *testing.T) site { return site{lab.NewLibvirt(t, lab.LibvirtOptions{}), t} }

// ownWarnings leaves out the warning about unreadable disks, which another test's guest can cause on the shared daemon.
func ownWarnings(result harness.Result) []string {
	return slices.DeleteFunc(result.Strings("warnings"), func(warning string) bool { return strings.Contains(warning, "backing chains cannot be read") })
}

var names atomic.Int64

func newName(prefix string) string { return fmt.Sprintf("%s%04dx", prefix, names.Add(1)) }

func (s site) task(module string, options args) harness.Task {
	return harness.Task{Module: module, Args: args{"uri": s.URI(), "api_timeout": 300}}.With(options)
}

// try runs virsh commands that may fail, and returns what they printed.
func (s site) try(commands ...string) string {
	out, _ := s.Command(strings.Join(commands, "; ")).Output()
	return string(out)
}

// ask reads the daemon's state, at a fraction of the cost of starting virsh.
func (s site) ask(read func(rpc *libvirt.RPC) (string, error)) string {
	client, err := (&libvirt.Connection{URI: s.URI(), APITimeout: 300}).Connect(s.t.Context())
	require.NoError(s.t, err)
	defer client.Close()
	answer, err := libvirt.Get(s.t.Context(), client, read)
	if libvirt.IsNotFound(err) {
		return ""
	}
	require.NoError(s.t, err)
	return answer
}

func (s site) calls(task harness.Task) int {
	proxy := faults.NewProxy(s.t, faults.Libvirt(s.Libvirtd), nil)
	require.False(s.t, proxy.Route(task).OK(s.t).Changed())
	return len(proxy.Calls())
}

// pool is a directory pool, which need not exist yet.
type pool struct {
	site
	name, dir string
	// via holds the options with which its tasks take another way to the daemon.
	via args
}

func (s site) pool() pool {
	p := pool{site: s, name: newName("pool"), dir: filepath.Join(lab.SharedDir(s.t, "pool"), "files")}
	s.t.Cleanup(func() {
		s.try("pool-destroy "+p.name, "pool-undefine "+p.name)
		_ = os.RemoveAll(filepath.Dir(p.dir))
	})
	return p
}

func dirPool(dir string) string {
	return "<pool type='dir'><target><path>" + dir + "</path></target></pool>"
}

func (p pool) started() pool {
	p.Virsh(p.t, fmt.Sprintf("pool-define-as %[1]s dir --target %[2]s; pool-start %[1]s --build", p.name, p.dir))
	return p
}

// nearAndFar runs a test on a fresh pool twice: over the daemon's socket, and over TCP, where a module
// cannot look at the files itself. Neither run may leave a pool behind.
func nearAndFar(t *testing.T, test func(*testing.T, pool)) {
	t.Parallel()
	var address string
	daemon := lab.NewLibvirt(t, lab.LibvirtOptions{Listen: true, Prepare: func(n *lab.Namespace) string {
		address = n.Expose(t)
		return fmt.Sprintf("listen_addr = '127.0.0.1'\nlisten_tls = 0\nlisten_tcp = 1\nauth_tcp = 'none'\ntcp_port = %q", strings.TrimPrefix(address, "127.0.0.1:"))
	}})
	for way, via := range map[string]args{"near": nil, "far": {"uri": "qemu+tcp://" + address + "/system"}} {
		t.Run(way, func(t *testing.T) {
			p := site{daemon, t}.pool().started()
			p.via = via
			test(t, p)
		})
		require.Empty(t, strings.TrimSpace(daemon.Virsh(t, "pool-list", "--all", "--name")))
	}
}

func (p pool) want(options args) harness.Task {
	return p.task("virt_pool", args{"name": p.name}).With(p.via).With(options)
}

func (p pool) volume(name string, options args) harness.Task {
	return p.task("virt_volume", args{"pool": p.name, "name": name}).With(p.via).With(options)
}

func (p pool) present(name string, options args) harness.Task {
	return p.volume(name, args{"state": "present"}).With(options)
}

func (p pool) path(name string) string { return filepath.Join(p.dir, name) }

// copyIn makes a file in the pool's folder without telling the daemon, and returns its path. The file holds its own name.
func (p pool) copyIn(name string) string {
	return write(p.t, p.path(name), []byte(name+strings.Repeat(".", 4096-len(name))))
}

// put is copyIn for a volume that the daemon lists.
func (p pool) put(name string) string {
	p.copyIn(name)
	p.Virsh(p.t, "pool-refresh", p.name)
	return p.path(name)
}

// layer makes an overlay at any path, behind the daemon's back.
func (s site) layer(path, base string) string {
	run(s.t, "qemu-img", "create", "-q", "-u", "-f", "qcow2", "-b", base, "-F", formatOf(base), path, "1M")
	return path
}

// overlay is layer for a volume that the daemon lists.
func (p pool) overlay(name, base string) string {
	p.layer(p.path(name), base)
	p.Virsh(p.t, "pool-refresh", p.name)
	return p.path(name)
}

// files maps the names in the directory to a digest of their content. It is nil without a directory.
func (p pool) files() (files map[string]string) {
	_ = filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path == p.dir {
			files = map[string]string{}
		} else if err == nil {
			content, _ := os.ReadFile(path)
			files[entry.Name()] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
		return nil
	})
	return files
}

func (p pool) content() any { return p.files() }

var volatile = regexp.MustCompile(`(?m)^.*<(capacity|allocation|available).*\n`)

func (p pool) definition() string {
	return p.ask(func(rpc *libvirt.RPC) (string, error) {
		handle, err := rpc.StoragePoolLookupByName(p.name)
		if err != nil {
			return "", err
		}
		active, err1 := rpc.StoragePoolIsActive(handle)
		persistent, err2 := rpc.StoragePoolIsPersistent(handle)
		autostart, err3 := rpc.StoragePoolGetAutostart(handle)
		stored, err4 := rpc.StoragePoolGetXMLDesc(handle, golibvirt.StorageXMLInactive)
		live, err5 := rpc.StoragePoolGetXMLDesc(handle, 0)
		return fmt.Sprintf("active=%d persistent=%d autostart=%d\n%s", active, persistent, autostart, volatile.ReplaceAllString(stored+live, "")),
			errors.Join(err1, err2, err3, err4, err5)
	})
}

func (p pool) state() any { return []any{p.definition(), p.files()} }

// guest need not exist yet.
type guest struct {
	site
	name string
}

func (s site) guest() guest {
	g := guest{s, newName("guest")}
	s.t.Cleanup(func() { s.try("destroy "+g.name, "undefine --managed-save --snapshots-metadata "+g.name) })
	return g
}

func (g guest) want(options args) harness.Task {
	return g.task("virt", args{"name": g.name}).With(options)
}

func (g guest) xml(devices string) string { return lab.IdleGuestXML(g.name, devices) }

func (g guest) defined(devices string) guest {
	g.VirshXML(g.t, "define", g.xml(devices))
	return g
}

func (g guest) started() guest {
	g.Virsh(g.t, "start", g.name)
	return g
}

func (g guest) stored() string { return g.try("dumpxml --inactive --security-info " + g.name) }

func (g guest) state() any {
	return g.ask(func(rpc *libvirt.RPC) (string, error) {
		handle, err := rpc.DomainLookupByName(g.name)
		if err != nil {
			return "", err
		}
		state, _, err1 := rpc.DomainGetState(handle, 0)
		persistent, err2 := rpc.DomainIsPersistent(handle)
		autostart, err3 := rpc.DomainGetAutostart(handle)
		stored, err4 := rpc.DomainGetXMLDesc(handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
		return fmt.Sprintf("id=%d state=%d persistent=%d autostart=%d\n%s", handle.ID, state, persistent, autostart, stored), errors.Join(err1, err2, err3, err4)
	})
}

func (g guest) power() string { return strings.TrimSpace(g.try("domstate " + g.name)) }

func formatOf(path string) string {
	if strings.HasSuffix(path, ".qcow2") {
		return "qcow2"
	}
	return "raw"
}

func disk(path, target, more string) string {
	return fmt.Sprintf("<disk type='file'><driver name='qemu' type='%s'/><source file='%s'/><target dev='%s'/>%s</disk>", formatOf(path), path, target, more)
}

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	lab.Need(t, lab.Program(program) != "", program)
	out, err := exec.Command(lab.Program(program), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

type image struct {
	Format  string
	Size    int    `json:"virtual-size"`
	Backing string `json:"backing-filename"`
}

func imageAt(t *testing.T, path string) (info image) {
	require.NoError(t, json.Unmarshal([]byte(run(t, "qemu-img", "info", "-U", "--output=json", path)), &info))
	return info
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) string {
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

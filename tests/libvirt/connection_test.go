package libvirt_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// signed gives a daemon a pool whose name tells which daemon answered.
func (s site) signed() site {
	s.Virsh(s.t, "pool-define-as", "signature", "dir", "--target", "/nonexistent")
	return s
}

func listPools(uri string) harness.Task {
	task := harness.Task{Module: "virt_pool", Args: args{"command": "list_pools", "api_timeout": 300}}
	if uri != "" {
		task.Args["uri"] = uri
	}
	return task
}

func reaches(t *testing.T, result harness.Result) {
	t.Helper()
	assert.Equal(t, []string{"signature"}, result.Strings("list_pools"), result)
}

// inside runs a task in the daemon's namespace, where the default paths are the lab's and not the machine's.
func (s site) inside(task harness.Task, wrapper ...string) (result harness.Result) {
	cmd := s.Namespace.Command(append(slices.Clone(wrapper), harness.Binary(s.t))...)
	cmd.Stdin = bytes.NewReader(task.Input(s.t))
	out, _ := cmd.Output() // the result tells of a failure
	require.NoError(s.t, json.Unmarshal(out, &result), "%s", out)
	return result
}

func TestLocalURIs(t *testing.T) {
	t.Parallel()
	s := private(t).signed()
	reaches(t, listPools(s.URI()).OK(t))
	for _, uri := range []string{"", "qemu:///system", " qemu+unix:///system\n", "storage:///system", "qemu:///system?mode=legacy"} {
		reaches(t, s.inside(listPools(uri)))
	}

	nowhere := lab.SocketURI(s.Socket + "-none")
	s.Namespace.Run(t, "sh", "-c", `printf '# uri_default = "none"\nuri_aliases = [\n  "lab=%s",\n  "lost=%s"\n]\nuri_default = "lab"\n' "$0" "$1" >/etc/libvirt/libvirt.conf`, s.URI(), nowhere)
	s.Namespace.Run(t, "rm", "/run/libvirt/libvirt-sock")
	assert.Contains(t, s.inside(listPools("")).Msg(), "/var/run/libvirt/libvirt-sock: connect: no such file or directory; check that libvirtd")
	reaches(t, s.inside(listPools("lab")))
	reaches(t, s.inside(listPools("").With(args{"uri": ""})))
	assert.Contains(t, s.inside(listPools("lost")).Msg(), nowhere)
	reaches(t, s.inside(listPools(""), "env", "LIBVIRT_DEFAULT_URI="+s.URI()))
	reaches(t, s.inside(listPools(s.URI()), "env", "LIBVIRT_DEFAULT_URI="+nowhere))

	s.Namespace.Run(t, "ln", "-s", s.Socket, "/run/libvirt/virtqemud-sock")
	reaches(t, s.inside(listPools("")))
	reaches(t, s.inside(listPools("qemu:///system?mode=direct")))
	assert.True(t, s.inside(listPools("qemu:///system?mode=legacy")).Failed())
	assert.Contains(t, s.inside(listPools(""), asNobody...).Msg(), "use become")

	for uri, cause := range map[string]string{
		"qemu://system": "a slash is missing", "system": "neither a libvirt URI nor an alias", "qemu+ext:///system": "not supported",
		"qemu+unix://host/system": "another host", "nonsense:///system?socket=" + s.Socket: "no connection driver",
	} {
		assert.Contains(t, s.inside(listPools(uri)).Msg(), cause)
	}
}

var asNobody = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}

func TestSessionStartsTheUsersOwnDaemon(t *testing.T) {
	t.Parallel()
	s := private(t).signed()
	home := filepath.Join(s.Namespace.Dir, "home")
	require.NoError(t, os.Mkdir(home, 0o700))
	require.NoError(t, os.Chown(home, 65534, 65534))
	user := func(env ...string) []string {
		return slices.Concat(asNobody, []string{"env", "HOME=" + home}, env)
	}
	assert.Contains(t, s.inside(listPools("qemu:///session"), user("LIBVIRT_AUTOSTART=0")...).Msg(), home+"/.cache/libvirt/libvirt-sock")

	create := harness.Task{Module: "virt_pool", Args: args{"uri": "qemu:///session", "api_timeout": 300, "name": "own", "state": "active", "xml": dirPool(home + "/pool")}}
	result := s.inside(create, user("XDG_RUNTIME_DIR="+home)...)
	require.True(t, result.Changed() && !result.Failed(), result)
	assert.False(t, s.inside(create, user("XDG_RUNTIME_DIR="+home)...).Changed())
	virsh := user("XDG_RUNTIME_DIR="+home, "LIBVIRT_AUTOSTART=0", "virsh", "-c", "qemu:///session", "pool-list", "--name")
	assert.Equal(t, "own", strings.TrimSpace(s.Namespace.Run(t, virsh...)))
	reaches(t, listPools(s.URI()).OK(t))
}

func TestSSH(t *testing.T) {
	t.Parallel()
	s, host, bin := private(t).signed(), lab.SSH(t), t.TempDir()
	lab.Need(t, lab.Program("nc") != "" && lab.Program("virt-ssh-helper") != "", "nc and virt-ssh-helper")
	script := func(name, body string) string {
		path := write(t, filepath.Join(bin, name), []byte("#!/bin/sh\n"+body+"\n"))
		require.NoError(t, os.Chmod(path, 0o700))
		return path
	}
	// ssh finds its configuration by the password file, so HOME cannot lead it to the lab's.
	script("ssh", "exec "+lab.Program("ssh")+" -F "+host.Config+` "$@"`)
	over := func(uri string) harness.Task {
		task := listPools(uri)
		task.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
		return task
	}
	reaches(t, over("qemu+ssh://alias/system?socket="+s.Socket).OK(t))
	reaches(t, over(fmt.Sprintf("qemu+libssh2://root@alias:%d/system?keyfile=%s&socket=%s", host.Port, host.KeyFile, s.Socket)).OK(t))
	over("qemu+ssh://no-such-user@alias/system?socket="+s.Socket).Fails(t, "qemu+ssh://no-such-user@alias", "Permission denied")
	over("qemu+ssh://alias/system?socket="+s.Socket+"-none").Fails(t, "No such file")

	// Without a socket the remote side finds the daemon, so its command must run in the daemon's namespace.
	enter := script("enter", fmt.Sprintf(`for last; do :; done; exec %s -F %s alias "%s $last"`, lab.Program("ssh"), host.Config, strings.Join(s.Namespace.Command().Args, " ")))
	for _, proxy := range []string{"auto", "native", "netcat"} {
		reaches(t, listPools("qemu+ssh://alias/system?proxy="+proxy+"&command="+enter).OK(t))
	}
	listPools("qemu+ssh://alias/system?command="+script("chatty", "echo Welcome to this host; cat >/dev/null")).Fails(t, "login scripts")
	listPools("qemu+ssh://alias/system?command="+script("silent", "exec cat >/dev/null 3>&1")).With(args{"api_timeout": 1}).Fails(t, "alias")

	p, data := s.pool().started(), noise(mib)
	upload := p.present("disk", args{"upload": write(t, filepath.Join(bin, "disk"), data), "uri": "qemu+ssh://alias/system?socket=" + s.Socket})
	upload.Env = over("").Env
	upload.OK(t)
	assert.Equal(t, data, read(t, p.path("disk")))
}

// newPKI writes an authority, and certificates from it for a client and for a server on 127.0.0.1.
// With a server name, that certificate has it as its common name and no other, as in libvirt's guides.
func newPKI(t *testing.T, serverName string) (dir string) {
	dir = t.TempDir()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	var authority *x509.Certificate
	for serial, name := range []string{"ca", "server", "client"} {
		cert := &x509.Certificate{
			SerialNumber: big.NewInt(int64(serial + 1)), Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: name == "ca",
		}
		if name == "server" && serverName != "" {
			cert.Subject.CommonName, cert.IPAddresses = serverName, nil
		}
		if authority == nil {
			authority = cert
		}
		encoded, err := x509.CreateCertificate(rand.Reader, cert, authority, &key.PublicKey, key)
		require.NoError(t, err)
		write(t, filepath.Join(dir, name+"cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))
		write(t, filepath.Join(dir, name+"key.pem"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey}))
	}
	return dir
}

func TestTCPAndTLS(t *testing.T) {
	t.Parallel()
	pki, foreign := newPKI(t, ""), newPKI(t, "")
	tcp, tls := listening(t, pki)
	reaches(t, listPools("qemu+tcp://"+tcp+"/system").OK(t))
	reaches(t, listPools("qemu+tls://"+tls+"/system?pkipath="+pki).OK(t))
	reaches(t, listPools("qemu://"+tls+"/system?pkipath="+pki).OK(t))
	listPools("qemu+tls://"+tls+"/system?pkipath="+foreign).Fails(t, tls, "certificate signed by unknown authority")
	listPools("qemu+tls://"+tls+"/system?no_verify=1&pkipath="+foreign).Fails(t, "does not accept the client certificate")
	listPools("qemu+tls://"+tls+"/system?pkipath="+t.TempDir()).Fails(t, "cacert.pem", "pkipath")
	listPools("qemu+tcp://"+tls+"/system").Fails(t, tls)
	require.NoError(t, os.Remove(filepath.Join(pki, "cacert.pem")))
	reaches(t, listPools("qemu+tls://"+tls+"/system?no_verify=1&pkipath="+pki).OK(t))
}

func TestTLSWithOnlyACommonName(t *testing.T) {
	t.Parallel()
	pki := newPKI(t, "localhost")
	_, tls := listening(t, pki)
	reaches(t, listPools("qemu+tls://"+strings.Replace(tls, "127.0.0.1", "localhost", 1)+"/system?pkipath="+pki).OK(t))
	listPools("qemu+tls://"+tls+"/system?pkipath="+pki).Fails(t, "127.0.0.1", "host name")
}

func listening(t *testing.T, pki string) (tcp, tls string) {
	site{lab.NewLibvirt(t, lab.LibvirtOptions{Listen: true, Prepare: func(n *lab.Namespace) string {
		tcp, tls = n.Expose(t), n.Expose(t)
		return fmt.Sprintf(`listen_addr = "127.0.0.1"
listen_tcp = 1
auth_tcp = "none"
tcp_port = %q
tls_port = %q
ca_file = "%[3]s/cacert.pem"
cert_file = "%[3]s/servercert.pem"
key_file = "%[3]s/serverkey.pem"`, strings.TrimPrefix(tcp, "127.0.0.1:"), strings.TrimPrefix(tls, "127.0.0.1:"), pki)
	}}), t}.signed()
	return tcp, tls
}

func TestSilentDaemonFailsTheTask(t *testing.T) {
	silent := faults.NewProxy(t, faults.Libvirt(shared(t).Libvirtd), func(int) faults.Fault { return faults.Stall })
	task := silent.Route(harness.Task{Module: "virt_pool", Args: args{"command": "list_pools"}})
	task.With(args{"api_timeout": 1}).Fails(t, silent.Address, "no answer within 1s", "api_timeout")
	if !testing.Short() {
		task.Fails(t, "no answer within 20s")
	}
}

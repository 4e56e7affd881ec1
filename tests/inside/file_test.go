package inside_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func randomBytes(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestFileLife(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.running().addUser()
		state := g.tree("/mnt")
		harness.Converges(t, g.task("file", args{"dest": "/mnt/a/b/", "state": "directory", "owner": "app", "mode": "0751"}), state)
		assert.Equal(t, "751 1000\n751 1000\n", g.sh("stat -c '%a %u' /mnt/a /mnt/a/b"))

		file := g.task("file", args{"dest": "/mnt/a/b/it", "content": "one\ntwo\n", "owner": "app", "group": "staff", "mode": "4755"})
		created := harness.Converges(t, file, state)
		assert.Subset(t, created, args{"mode": "4755", "uid": 1000.0, "gid": 50.0, "size": 8.0, "state": "present"})

		edited := harness.Converges(t, g.task("file", args{"dest": "/mnt/a/b/it", "content": "one\nTWO\n"}), state)
		assert.Equal(t, args{"before": args{"content": []any{"one", "two", ""}}, "after": args{"content": []any{"one", "TWO", ""}}}, edited["diff"])
		assert.Equal(t, "4755 1000:50\none\nTWO\n", g.sh("stat -c '%a %u:%g' /mnt/a/b/it; cat /mnt/a/b/it"))

		// This is what YAML makes of 0640.
		assert.Equal(t, []string{"set_attributes"}, harness.Converges(t, g.task("file", args{"dest": "/mnt/a/b/it", "mode": 416}), state).Actions())
		assert.Equal(t, "640\n", g.sh("stat -c %a /mnt/a/b/it"))

		harness.Blocked(t, g.task("file", args{"dest": "/mnt/a/b", "state": "absent"}), state, "not empty")
		harness.Converges(t, g.task("file", args{"dest": "/mnt/a/b/it", "state": "absent"}), state)
		harness.Converges(t, g.task("file", args{"dest": "/mnt/a/b", "state": "absent"}), state)
	})
}

func TestFileInAStoppedContainer(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, data := s.stopped(), randomBytes(3<<20)
		pulled := func() any { return len(g.CLI(t, "file", "pull", g.name+"/etc/group", "-")) }
		harness.Converges(t, g.task("file", args{"dest": "/etc/group", "content": "root:x:0:\nstaff:x:50:\n"}), pulled)
		g.start().stop()
		program := g.task("file", args{"dest": "/mnt/program", "src": writeFile(t, "program", data), "owner": "1234", "group": "staff"})
		assert.True(t, program.OK(t).Changed())
		assert.False(t, program.OK(t).Changed())
		assert.Equal(t, fmt.Sprintf("1234:50\n%x  -\n", sha256.Sum256([]byte(data))), g.start().sh("stat -c %u:%g /mnt/program; sha256sum </mnt/program"))
	})
}

func TestFileOnADiskOfAStoppedContainer(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		volume := unique("v")
		s.CLI(t, "storage", "volume", "create", "default", volume)
		t.Cleanup(func() { s.CLI(t, "storage", "volume", "delete", "default", volume) })
		g := s.running()
		g.sh("mkdir -p /srv/data /srv/database; ln -s /srv /far; ln -s ../far/data /mnt/near; ln -s /srv/data/sub /mnt/sub")
		g.CLI(t, "config", "device", "add", g.name, "data", "disk", "pool=default", "source="+volume, "path=/srv/data/")
		g.sh("echo kept >/srv/data/real")
		g.stop()
		rootDisk := func() any { return g.Command("file", "pull", g.name+"/srv/data/new", "-").Run() == nil }
		for _, options := range []args{
			{"dest": "/srv/data/new", "content": "x"}, {"dest": "/mnt/near/new", "content": "x"},
			{"dest": "/srv/data/real", "state": "absent"}, {"dest": "/mnt/near", "state": "directory"}, {"dest": "/mnt/sub", "content": "x"},
		} {
			harness.Blocked(t, g.task("file", options), rootDisk, `on the disk "data"`)
		}
		assert.True(t, g.task("file", args{"dest": "/far/database/new", "content": "x"}).OK(t).Changed())
		assert.True(t, g.task("file", args{"dest": "/mnt/near", "state": "absent"}).OK(t).Changed())
		assert.True(t, g.start().task("file", args{"dest": "/srv/data/new", "content": "x"}).OK(t).Changed())
		assert.Equal(t, "xkept\nx", g.sh("cd /srv; cat data/new data/real database/new"))
	})
}

func TestFileRightAfterARebuild(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	g := siteOf(t, lab.KindIncus).stopped()
	remove := g.task("file", args{"dest": "/etc/group", "state": "absent"})
	assert.True(t, remove.OK(t).Changed())
	g.CLI(t, "rebuild", "busybox", g.name)
	assert.True(t, remove.OK(t).Changed(), "the image has brought the file back")
	assert.NotContains(t, g.start().sh("ls /etc"), "group")
}

func TestFileRefusals(t *testing.T) {
	t.Parallel()
	g := anySite(t).running()
	g.sh("cd /mnt; echo kept >file; ln -s file link; mkdir folder; ln -s folder bin; mkfifo pipe")
	state := g.tree("/mnt")
	write := g.task("file", args{"dest": "/mnt/new", "content": "x"})
	for phrase, options := range map[string]args{
		"must start with a slash": {"dest": "mnt/new"}, "ends in a slash": {"dest": "/mnt/folder/"}, "quote it": {"mode": 644},
		"number 444": {"mode": 444}, "is not octal": {"mode": "0999"}, "project is blank": {"project": ""},
	} {
		harness.Refuses(t, write.With(options), state, phrase)
	}
	for phrase, options := range map[string]args{
		"it is a folder": {"dest": "/mnt/folder"}, "special file": {"dest": "/mnt/pipe"}, "/mnt/file is not a folder": {"dest": "/mnt/file/x"},
		"folder /mnt/no does not exist": {"dest": "/mnt/no/x"}, `user "nobody" does not exist`: {"owner": "nobody"},
		`instance "gone" does not exist`: {"instance": "gone"}, `leads to the folder "folder"`: {"dest": "/mnt/bin"},
	} {
		harness.Blocked(t, write.With(options), state, phrase)
	}
	harness.Blocked(t, g.task("file", args{"dest": "/mnt/link", "mode": "0600"}), state, "it is a link")

	assert.Equal(t, "file", harness.Converges(t, write.With(args{"dest": "/mnt/link"}), state).At("diff", "before", "target"))
	assert.Equal(t, "xkept\n", g.sh("cat /mnt/link /mnt/file"))
}

func TestFileShowsNoSecret(t *testing.T) {
	t.Parallel()
	g, secret := anySite(t).stopped(), faults.KnownBytes()
	for _, options := range []args{
		{"content": secret, "mode": "0600"},
		{"content": "now public", "mode": "0644"},
		{"content": "-----BEGIN PRIVATE KEY-----\n" + secret + "\n-----END PRIVATE KEY-----\npassword=" + secret},
	} {
		result := g.task("file", args{"dest": "/mnt/it"}).With(options).OK(t)
		assert.NotEmpty(t, result.At("diff", "after", "content"))
		assert.NotContains(t, result.String(), secret)
	}
	assert.Contains(t, g.task("file", args{"dest": "/mnt/it", "content": "", "reveal": true}).OK(t).String(), secret)

	g.start().sh("mkdir -p /mnt/private/open; chmod 700 /mnt/private; ln -s private/open /mnt/link")
	for _, dest := range []string{"/mnt/private/open/a", "/mnt/link/b"} {
		for _, content := range []string{secret, "other"} {
			assert.NotContains(t, g.task("file", args{"dest": dest, "content": content}).OK(t).String(), secret)
		}
	}
	assert.Equal(t, []any{"plain"}, g.task("file", args{"dest": "/mnt/it", "content": "plain"}).OK(t).At("diff", "after", "content"))
}

// cutAfter leads to a socket, and breaks each connection once the client has sent so many bytes on it.
func cutAfter(t *testing.T, socket string, limit int64) (url string) {
	path := filepath.Join(lab.SharedDir(t, "cut"), "socket")
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("unix", socket)
			if err != nil {
				return
			}
			pass := func(to net.Conn, from io.Reader) {
				_, _ = io.Copy(to, from)
				_ = to.Close()
			}
			go pass(client, server)
			go pass(server, io.LimitReader(client, limit))
		}
	}()
	return "unix:" + path
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	g := anySite(t).running()
	g.sh("mount -t tmpfs -o size=1m small /mnt; echo old >/mnt/it")
	write := g.task("file", args{"dest": "/mnt/it", "content": strings.Repeat("x", 600<<10)})
	harness.Refuses(t, write.With(args{"content": strings.Repeat("x", 2<<20)}), g.tree("/mnt"), "no space left", "nothing was replaced")

	write.With(args{"url": cutAfter(t, g.Socket, 500<<10)}).Fails(t, "closed")
	assert.Equal(t, "old\n2\n", g.sh("cat /mnt/it; ls -A /mnt | wc -l"))
	// The disk only has room for this if the remains of the broken write are removed first.
	write.OK(t)
	assert.Equal(t, "it\n", g.sh("ls -A /mnt"))
}

func TestFileFromAVaultReachesAnotherHost(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	g, ansible, secret := anySite(t).running(), lab.AnyAnsible(t), faults.KnownBytes()
	password, src := writeFile(t, "password", "#!/bin/sh\necho open\n"), writeFile(t, "key", secret)
	said, status := harness.Output(t, harness.AnsibleCommand(t, ansible, "ansible-vault", "encrypt", "--vault-password-file", password, src))
	require.Zero(t, status, said)

	host := lab.SSH(t)
	write := args{"brisk.virt.lxd_file": g.task("file", args{"dest": "/mnt/key", "src": src, "mode": "0600"}).Args}
	result := play(t, harness.Play{
		Ansible: ansible, Inventory: "far", Vars: args{"ansible_remote_tmp": host.Home + "/tmp"}, Args: []string{"--diff", "-e", asJSON(t, host.Vars())},
		Env:  []string{"ANSIBLE_VAULT_PASSWORD_FILE=" + password},
		Text: asJSON(t, []args{{"hosts": "far", "gather_facts": false, "tasks": []args{write, write}}}),
	})
	assert.Equal(t, 1, result.Changed)
	assert.Equal(t, secret, g.sh("cat /mnt/key"))
	assert.NotContains(t, fmt.Sprint(result), secret)
	left, err := os.ReadDir(host.Home + "/tmp")
	require.NoError(t, err)
	assert.Empty(t, left, "the decrypted copy stayed on the host")
}

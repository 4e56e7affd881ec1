package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// madeOnce caches the paths of things that are built once for each process. After a failure, the next test tries again.
type madeOnce struct {
	mu    sync.Mutex
	paths map[string]string
}

func (m *madeOnce) get(key string, create func() string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paths == nil {
		m.paths = map[string]string{}
	}
	if m.paths[key] == "" {
		m.paths[key] = create()
	}
	return m.paths[key]
}

var tarballs, installations madeOnce

// Tarball returns the collection for this platform, built once for the process.
func Tarball(t lab.T) string {
	t.Helper()
	return tarballs.get("", func() string {
		var problems strings.Builder
		cmd := exec.Command("go", "run", "./collection", "build", "-o", lab.SharedDir(t, "tarball"))
		cmd.Dir, cmd.Stderr = lab.Root(), &problems
		path, err := cmd.Output()
		require.NoError(t, err, "build the collection: %s", &problems)
		return strings.TrimSpace(string(path))
	})
}

// Install returns a collections path outside the checkout, into which ansible-galaxy has put Tarball.
func Install(t lab.T, ansible lab.Ansible) string {
	t.Helper()
	return installations.get(ansible.Bin, func() string { return InstallFrom(t, ansible, Tarball(t)) })
}

// InstallFrom runs `ansible-galaxy collection install` with args, and returns the new collections path.
func InstallFrom(t lab.T, ansible lab.Ansible, args ...string) string {
	t.Helper()
	path := lab.SharedDir(t, "collections")
	cmd := AnsibleCommand(t, ansible, "ansible-galaxy", append([]string{"collection", "install", "--force", "-p", path}, args...)...)
	cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+path, "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=false")
	output, status := Output(t, cmd)
	require.Zero(t, status, output)
	return path
}

// AnsibleCommand prepares one of Ansible's programs, to run in a new home folder and with
// nothing of the user's configuration or environment but PATH.
func AnsibleCommand(t lab.T, ansible lab.Ansible, program string, args ...string) *exec.Cmd {
	t.Helper()
	// The paths of t.TempDir are too long for the SSH control sockets that go under this folder.
	home := lab.SharedDir(t, "home")
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	config := filepath.Join(home, "ansible.cfg")
	require.NoError(t, os.WriteFile(config, nil, 0o600))

	cmd := exec.Command(filepath.Join(ansible.Bin, program), args...)
	cmd.Dir = home
	cmd.Env = []string{
		"HOME=" + home, "PATH=" + ansible.Bin + ":" + os.Getenv("PATH"), "LC_ALL=C.UTF-8",
		"ANSIBLE_CONFIG=" + config, "ANSIBLE_NOCOWS=1",
		"ANSIBLE_TIMEOUT=300", // for SSH and become on a busy machine
	}
	cmd.Env = append(cmd.Env, ansible.Env...)
	return cmd
}

// Output runs cmd and returns what it printed and its exit status. The streams go to a file:
// Ansible refuses ones that do not block, and an SSH master would hold a pipe open.
func Output(t lab.T, cmd *exec.Cmd) (string, int) {
	t.Helper()
	file, err := os.CreateTemp(t.TempDir(), "output")
	require.NoError(t, err)
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.NoError(t, file.Close())
	output, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	return string(output), cmd.ProcessState.ExitCode()
}

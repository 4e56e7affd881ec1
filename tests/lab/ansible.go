package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// Ansible is one installation of ansible-core.
type Ansible struct {
	Version string // major and minor, such as "2.20"
	Bin     string // the folder that holds ansible-playbook
	Python  string // the interpreter that runs it
	// Env is what its programs need beside PATH.
	Env []string
	// Mitogen means that Env selects that strategy, which needs Python on the target.
	Mitogen bool
}

const currentAnsibleNeed = "ansible-core 2.20 with the Python modules"

// Ansibles returns the current Ansible and then the distribution's.
func Ansibles(t T) []Ansible {
	t.Helper()
	all := []Ansible{AnyAnsible(t)}
	if _, ok := currentAnsible(); !ok {
		LeaveOut(t, currentAnsibleNeed)
		return all
	}
	if system, ok := systemAnsible(); ok {
		return append(all, system)
	}
	LeaveOut(t, "the distribution's ansible-core")
	return all
}

// NewestAnsible returns the ansible-core of Debian's next release, which may be a beta.
func NewestAnsible(t T) Ansible {
	t.Helper()
	root := filepath.Join(Tools(), "ansible-newest")
	release, _ := os.ReadFile(filepath.Join(root, debianPackages, "ansible/release.py"))
	version := regexp.MustCompile(`__version__ = .(\d+\.\d+)`).FindSubmatch(release)
	Need(t, version != nil && exists(filepath.Join(root, "bin")), "the newest ansible-core")
	return Ansible{Version: string(version[1]), Bin: filepath.Join(root, "bin"), Python: CurrentAnsible(t).Python}
}

const debianPackages = "usr/lib/python3/dist-packages"

// WithMitogen returns this Ansible under the newest Mitogen. The distribution's Ansible gets the distribution's Mitogen.
func (a Ansible) WithMitogen(t T) Ansible {
	t.Helper()
	packages := filepath.Join(Tools(), "mitogen-newest", debianPackages)
	if system, _ := systemAnsible(); a.Bin == system.Bin {
		packages = filepath.Join(Tools(), "mitogen", debianPackages)
	}
	Need(t, exists(packages), "Mitogen")
	a.Version, a.Mitogen = a.Version+"+mitogen", true
	a.Env = []string{"ANSIBLE_STRATEGY=mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS=" + filepath.Join(packages, "ansible_mitogen/plugins/strategy")}
	return a
}

// CurrentAnsible returns ansible-core 2.20, which comes with the Python modules.
func CurrentAnsible(t T) Ansible {
	t.Helper()
	ansible, ok := currentAnsible()
	Need(t, ok, currentAnsibleNeed)
	return ansible
}

// AnyAnsible returns the current Ansible, or else the distribution's.
func AnyAnsible(t T) Ansible {
	t.Helper()
	if ansible, ok := currentAnsible(); ok {
		return ansible
	}
	ansible, ok := systemAnsible()
	Need(t, ok, "ansible-core")
	return ansible
}

func currentAnsible() (Ansible, bool) {
	env := filepath.Join(Tools(), "ansible-2.20")
	bin := filepath.Join(env, "bin")
	return Ansible{Version: "2.20", Bin: bin, Python: filepath.Join(bin, "python")}, exists(filepath.Join(env, ".complete"))
}

var systemAnsible = sync.OnceValues(func() (Ansible, bool) {
	current, _ := currentAnsible()
	dirs := append([]string{"/usr/bin"}, filepath.SplitList(os.Getenv("PATH"))...)
	i := slices.IndexFunc(dirs, func(dir string) bool {
		return dir != current.Bin && exists(filepath.Join(dir, "ansible-playbook"))
	})
	if i < 0 {
		return Ansible{}, false
	}
	cmd := exec.Command(filepath.Join(dirs[i], "ansible-playbook"), "--version")
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	out, _ := cmd.Output()
	found := regexp.MustCompile(`(?s)\[core (\d+\.\d+).*python version = [^\n]*\((/[^\n]*)\)`).FindSubmatch(out)
	if found == nil {
		return Ansible{}, false
	}
	return Ansible{Version: string(found[1]), Bin: dirs[i], Python: string(found[2])}, true
})

package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is a namespace's own group in one hierarchy. Without one, containers of the same name
// under different daemons would share a group.
type cgroup struct {
	controllers string // empty for cgroup2
	mount, dir  string
}

func planCgroups(name string) ([]cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	if exists(cgroupRoot + "/cgroup.controllers") {
		// The new group is not put below our own, because a group that holds processes cannot delegate controllers.
		return []cgroup{{mount: cgroupRoot, dir: filepath.Join(cgroupRoot, name)}}, nil
	}
	var groups []cgroup
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount := filepath.Join(cgroupRoot, strings.TrimPrefix(fields[1], "name="))
		if fields[1] == "" {
			mount = cgroupRoot + "/unified"
		}
		if exists(mount) {
			groups = append(groups, cgroup{fields[1], mount, filepath.Join(mount, fields[2], name)})
		}
	}
	return groups, nil
}

func (c cgroup) create() error {
	err := os.Mkdir(c.dir, 0o755)
	if c.controllers == "" {
		return errors.Join(err, os.Mkdir(c.leaf(), 0o755))
	}
	if c.controllers == "cpuset" {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, readErr := os.ReadFile(filepath.Join(filepath.Dir(c.dir), file))
			err = errors.Join(err, readErr, os.WriteFile(filepath.Join(c.dir, file), value, 0o600))
		}
	}
	return err
}

// leaf is where processes go. LXC knows the name init.scope, and puts containers beside it.
func (c cgroup) leaf() string {
	if c.controllers == "" {
		return filepath.Join(c.dir, "init.scope")
	}
	return c.dir
}

func joinCgroup(dir string) string { return "echo 0 >" + quote(dir+"/cgroup.procs") + "\n" }

// mountScript mounts the hierarchy from inside the cgroup namespace, where the group is its root.
func (c cgroup) mountScript() string {
	if c.controllers == "" {
		return fmt.Sprintf("mkdir -p %[1]s; mount -n -t cgroup2 cgroup2 %[1]s\n", c.mount) + joinCgroup(c.mount+"/init.scope")
	}
	return fmt.Sprintf("mkdir %[1]s; mount -n -t cgroup -o %[2]s cgroup %[1]s\n", c.mount, c.controllers)
}

// removeCgroups is a script for janitor. It thaws the groups first, because a frozen process cannot die.
const removeCgroups = `
for dir; do
	[ ! -e "$dir/freezer.state" ] || find "$dir" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \;
done
for dir; do
	[ ! -d "$dir" ] || find "$dir" -depth -type d -delete || exit 1
done
`

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

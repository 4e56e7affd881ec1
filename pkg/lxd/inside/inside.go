// Package inside holds what the tasks that work inside an instance share.
package inside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/pkg/sftp"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Target names the instance that a task works in.
type Target struct {
	Instance, Project string
	Client            *lxd.Client
}

// Spec declares the options that name the instance.
func (t *Target) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "instance", Into: &t.Instance, Required: true, Doc: "The name of the instance."},
		lxd.ProjectOption(&t.Project),
	}}
}

// Use binds the target to a connection.
func (t *Target) Use(client *lxd.Client) {
	t.Client = client.In(t.Project)
	t.Project = t.Client.Project
}

func (t *Target) String() string { return lxd.Describe("instance", t.Instance, t.Project) }

// Access says what keeps a task out of the instance. Both are nil when nothing does.
type Access struct {
	Missing, Blocked error
	// Stopped is set for a container whose files come straight from its root disk.
	Stopped bool
	// Unmounted has the paths of such a container's other disks, by device name.
	Unmounted map[string]string
}

// Open tells whether the task can work inside the instance.
func (a Access) Open() bool { return a.Missing == nil && a.Blocked == nil }

// Annotate puts the obstacle into a plan.
func (a Access) Annotate(plan *module.Plan) {
	if a.Missing != nil {
		plan.Missing = append(plan.Missing, a.Missing)
	}
	if a.Blocked != nil {
		plan.Blocked = append(plan.Blocked, a.Blocked)
	}
}

// Reach reads the instance. A command needs it running, and so do the files of a virtual machine.
func (t *Target) Reach(ctx context.Context, forCommand bool) (Access, error) {
	found, err := instance.Read(ctx, t.Client, t.Instance)
	switch {
	case err != nil:
		return Access{}, err
	case found == nil:
		return Access{Missing: lxd.Missing("instance", t.Instance)}, nil
	case found.StatusCode == api.Running, found.StatusCode == api.Ready:
	case forCommand || found.Type == string(api.InstanceTypeVM):
		return Access{Blocked: fmt.Errorf("the instance is %s; start it first", strings.ToLower(found.Status))}, nil
	}
	access := Access{Stopped: found.StatusCode == api.Stopped, Unmounted: map[string]string{}}
	for name, device := range found.ExpandedDevices {
		if at := path.Join("/", device["path"]); access.Stopped && device["type"] == "disk" && at != "/" {
			access.Unmounted[name] = at
		}
	}
	return access, nil
}

// Account is a user or a group of an instance.
type Account struct {
	Name string
	ID   uint32
	// Group and Home are only set for a user.
	Group uint32
	Home  string
}

// ErrNoAccount means that an instance does not know a user or a group.
var ErrNoAccount = errors.New("does not exist in the instance; create it first, or give a number")

// User finds a user by name or number. A number needs no entry, and then has the group of the same number.
func User(files *sftp.Client, name string) (Account, error) {
	return lookUp(files, "user", "/etc/passwd", name)
}

// Group finds a group by name or number.
func Group(files *sftp.Client, name string) (Account, error) {
	return lookUp(files, "group", "/etc/group", name)
}

func lookUp(files *sftp.Client, kind, table, name string) (Account, error) {
	const longestTable = 16 << 20
	var text []byte
	file, err := files.Open(table)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, longestTable))
		_ = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Account{}, fmt.Errorf("cannot read %s: %w", table, err)
	}
	return findAccount(string(text), kind, name)
}

func findAccount(table, kind, name string) (Account, error) {
	for line := range strings.Lines(table) {
		fields := append(strings.Split(strings.TrimSpace(line), ":"), make([]string, 6)...)
		if id, ok := number(fields[2]); ok && (fields[0] == name || fields[2] == name) {
			group, _ := number(fields[3])
			return Account{Name: fields[0], ID: id, Group: group, Home: fields[5]}, nil
		}
	}
	if id, ok := number(name); ok {
		return Account{ID: id, Group: id}, nil
	}
	return Account{}, fmt.Errorf("%s %q %w", kind, name, ErrNoAccount)
}

func number(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// IsAbsent tells whether a path leads nowhere, also because a part of it is a file.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || err != nil && strings.Contains(err.Error(), "not a directory")
}

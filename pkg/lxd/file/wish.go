// Package file manages one file or folder inside an LXD or Incus instance.
package file

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// The kinds of thing that a path can hold. The first three are also the choices of the state option.
const (
	present   = object.Present
	directory = "directory"
	absent    = object.Absent
	link      = "link"
	special   = "special file"
)

// Wish is what a task wants at one path.
type Wish struct {
	inside.Target
	dest, state, owner, group string
	content, src              *string
	givenMode                 any

	run  *module.Run
	mode *uint32
	// wanted is nil when the task leaves the content alone.
	wanted *summary
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Join(t.Target.Spec(), argspec.Spec{
		Options: []argspec.Option{
			{Name: "dest", Into: &t.dest, Required: true, Aliases: []string{"path"}, Doc: "The absolute path in the instance."},
			{Name: "state", Into: &t.state, Default: present, Choices: []any{present, directory, absent},
				Doc: "V(present) is a regular file. Without O(content) or O(src) it must exist, and only its mode and owner are set.\n\n" +
					"V(directory) also creates the missing folders above it, with the same mode and owner.\n\n" +
					"V(absent) deletes a file, a link or an empty folder."},
			{Name: "content", Into: &t.content, Verbatim: true, Doc: "The file's text."},
			{Name: "src", Into: &t.src, Type: argspec.Path,
				Doc: "A file to copy. It is looked for on the controller as M(ansible.builtin.copy) does, and may be encrypted with Ansible Vault."},
			{Name: "remote_src", Type: argspec.Bool, Default: false, Doc: "Takes O(src) from the host that runs the module instead."},
			{Name: "mode", Into: &t.givenMode, Doc: "The permissions in octal, such as V(\"0640\"). " +
				"Without this option, an existing file keeps its mode, a new file gets V(0644) and a new folder V(0755)."},
			{Name: "owner", Into: &t.owner, Doc: "A user of the instance, by name or number. " +
				"Without this option, an existing file keeps its owner, and a new one is root's."},
			{Name: "group", Into: &t.group, Doc: "A group of the instance, by name or number. " +
				"Without this option, an existing file keeps its group, and a new one is root's."},
		},
		MutuallyExclusive: [][]string{{"content", "src"}},
	})
}

func (t *Wish) Check(run *module.Run) (err error) {
	t.run = run
	t.mode, err = parseMode(t.givenMode)
	if err := cmp.Or(object.CheckName("instance", t.Instance), t.checkPath(), err); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	t.dest = path.Clean(t.dest)
	return nil
}

func (t *Wish) checkPath() error {
	switch {
	case !path.IsAbs(t.dest) || strings.Contains(t.dest+"/", "/../") || strings.Contains(t.dest, "\x00"):
		return errors.New("dest must start with a slash, and must not have .. as one of its parts")
	case t.state == directory && t.hasContent():
		return errors.New("a folder has no content; drop content and src, or use state present")
	// A trailing slash often comes from an empty variable, and would make the task address the parent folder.
	case t.state != directory && strings.HasSuffix(t.dest, "/"):
		return errors.New("dest ends in a slash; add the file's name, or leave the slash out")
	}
	return nil
}

func (t *Wish) hasContent() bool { return t.content != nil || t.src != nil }

// open gives the wanted content from its beginning.
func (t *Wish) open() (io.ReadCloser, error) {
	if t.content != nil {
		return io.NopCloser(strings.NewReader(*t.content)), nil
	}
	if info, err := os.Stat(*t.src); err != nil {
		return nil, fmt.Errorf("src: %w; check the path, and remote_src", err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("src: %s is not a regular file; copy one file with each task", *t.src)
	}
	return os.Open(*t.src)
}

func parseMode(given any) (*uint32, error) {
	var mode uint64
	var err error
	switch value := given.(type) {
	case nil:
		return nil, nil
	case string:
		mode, err = strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(value), "0o"), 8, 12)
	case json.Number:
		// YAML makes 420 of 0644, but leaves 644 as it is.
		if mode, err = strconv.ParseUint(string(value), 10, 9); err != nil || !isOrdinary(mode) {
			return nil, fmt.Errorf(`mode arrived as the number %s, which may be meant as octal or not; quote it, as in "0644"`, value)
		}
	default:
		err = strconv.ErrSyntax
	}
	if err != nil {
		return nil, fmt.Errorf(`mode %v is not octal; write it as "0644"`, given)
	}
	return new(uint32(mode)), nil
}

// isOrdinary tells whether a mode is one that people commonly write. It rejects the odd modes that result from reading 400,
// 440, 444 and 500 as decimal numbers.
func isOrdinary(mode uint64) bool {
	owner, group, others := mode>>6, mode>>3&7, mode&7
	fits := func(rights uint64) bool { return rights == 0 || rights&^owner == 0 && rights&5 == owner&5 }
	return owner&4 != 0 && fits(group) && fits(others) && others&^group == 0
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.Use(client)
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string { return fmt.Sprintf("path %q in %s", t.dest, &t.Target) }

// Locks implements module.Resource.
func (t *Wish) Locks() []string {
	return []string{t.Client.LockName(lxd.Path("instances", t.Instance, "files", t.dest))}
}

// Package command runs one command inside an LXD or Incus instance.
package command

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// MaxOutputMiB bounds what a guest, which is not trusted, can make the task hold of each stream.
const MaxOutputMiB = 8

// Wish is the command that a task wants run.
type Wish struct {
	inside.Target
	cmd, creates, removes, chdir, user, group string
	argv                                      []string
	stdin                                     *string
	givenEnvironment                          map[string]any
	addNewline, stripEnds                     bool
	timeout                                   int

	run         *module.Run
	environment map[string]string
	ran         bool
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Join(t.Target.Spec(), argspec.Spec{
		Options: []argspec.Option{
			{Name: "cmd", Into: &t.cmd, Doc: "The command, which is split into words at spaces outside quotes. No shell reads it, so C($HOME), C(*) and C(|) stay text."},
			{Name: "argv", Into: &t.argv, Verbatim: true, Doc: "The command as a list of words."},
			{Name: "creates", Into: &t.creates, Doc: "A path or a glob pattern in the instance. The command does not run if it matches something."},
			{Name: "removes", Into: &t.removes, Doc: "A path or a glob pattern in the instance. The command only runs if it matches something."},
			{Name: "chdir", Into: &t.chdir, Doc: "The absolute path of the folder to run in, against which relative paths in O(creates) and " +
				"O(removes) are resolved too. By default, the user's home."},
			{Name: "stdin", Into: &t.stdin, Verbatim: true, Doc: "The command's input."},
			{Name: "stdin_add_newline", Into: &t.addNewline, Default: true, Doc: "Ends O(stdin) with a line break."},
			{Name: "strip_empty_ends", Into: &t.stripEnds, Default: true, Doc: "Drops the line breaks at the end of RV(stdout) and RV(stderr)."},
			{Name: "environment", Into: &t.givenEnvironment, Aliases: []string{"env"},
				Doc: "Variables for the command, on top of the instance's own. The task's keyword C(environment) does not reach the instance."},
			{Name: "user", Into: &t.user, Default: "0", Doc: "The user to run as, by name or number. The command gets that user's main group, and no others."},
			{Name: "group", Into: &t.group, Doc: "Another group to run as, by name or number."},
			{Name: "timeout", Into: &t.timeout, Default: 3600, Doc: "Seconds after which the command is killed and the task fails. Processes that it has started may live on."},
		},
		MutuallyExclusive: [][]string{{"cmd", "argv"}},
		RequiredOneOf:     [][]string{{"cmd", "argv"}},
	})
}

func (t *Wish) Check(run *module.Run) error {
	t.run = run
	if err := cmp.Or(object.CheckName("instance", t.Instance), t.parse()); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) parse() (err error) {
	if t.argv == nil {
		if t.argv, err = shellquote.Split(t.cmd); err != nil {
			return errors.New("cmd has an open quote or ends in a backslash; close it, or use argv")
		}
	}
	switch {
	case len(t.argv) == 0 || t.argv[0] == "":
		return errors.New("no command given; set cmd or argv")
	case strings.Contains(strings.Join(t.argv, ""), "\x00"):
		return errors.New("the command holds a null character, which no argument can; pass such data through stdin")
	case t.chdir != "" && !path.IsAbs(t.chdir):
		return fmt.Errorf("chdir is %q; it must start with a slash", t.chdir)
	case strings.TrimSpace(t.user) == "":
		return errors.New("user is blank, as from an empty variable; name the user, or leave user out to run as root")
	case t.timeout < 1:
		return errors.New("timeout must be at least 1 second")
	}
	t.environment = map[string]string{}
	for name, value := range t.givenEnvironment {
		text, isScalar := lxd.Text(value)
		if !isScalar || module.IsFraction(value) {
			return fmt.Errorf("environment.%s takes text; quote it", name)
		} else if err := lxd.CheckSpelling(name, value); err != nil {
			return fmt.Errorf("environment.%s %w", name, err)
		} else if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("environment: %q cannot be a variable's name", name)
		}
		t.environment[name] = text
	}
	return nil
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.Use(client)
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string { return "command in " + t.Target.String() }

func (t *Wish) isGuarded() bool { return t.creates+t.removes != "" }

// Locks makes tasks with the same creates and removes take turns, so that only the first runs the command.
func (t *Wish) Locks() []string {
	if !t.isGuarded() {
		return nil
	}
	return []string{t.Client.LockName(lxd.Path("instances", t.Instance, "exec", t.creates, t.removes))}
}

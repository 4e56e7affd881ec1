package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
)

type observation struct {
	access inside.Access
	user   inside.Account
	folder string
	// needless says why the command need not run. It is empty if the command must run.
	needless string
	missing  []error
}

func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	// The instance is not read again after the command. The command may have stopped it, and the result does not need it.
	if t.ran {
		return have, nil
	}
	have.access, err = t.Reach(ctx, true)
	if err != nil || !have.access.Open() || !t.isGuarded() && t.chdir+t.group == "" && t.user == "0" {
		return have, err
	}
	err = t.Client.Files(ctx, t.Instance, func(files *sftp.Client) error {
		if err := t.readAccounts(files, &have); err != nil {
			return err
		}
		if err := t.readFolder(files, &have); err != nil {
			return err
		}
		return t.readGuards(files, &have)
	})
	return have, err
}

func (t *Wish) readAccounts(files *sftp.Client, have *observation) (err error) {
	if have.user, err = inside.User(files, t.user); err == nil && t.group != "" {
		var group inside.Account
		group, err = inside.Group(files, t.group)
		have.user.Group = group.ID
	}
	if errors.Is(err, inside.ErrNoAccount) {
		have.missing, err = append(have.missing, err), nil
	}
	return err
}

// readFolder checks the working folder, because the server silently runs the command elsewhere if that is missing.
func (t *Wish) readFolder(files *sftp.Client, have *observation) error {
	have.folder = cmp.Or(t.chdir, have.user.Home, "/")
	info, err := files.Stat(have.folder)
	switch {
	case err == nil && info.IsDir():
	case err != nil && !inside.IsAbsent(err):
		return err
	case t.chdir != "":
		have.missing = append(have.missing, fmt.Errorf("the folder %s does not exist; create it first, or check chdir", t.chdir))
	default:
		have.folder = "/"
	}
	return nil
}

func (t *Wish) readGuards(files *sftp.Client, have *observation) error {
	for _, guard := range []struct {
		pattern, reason string
		stopsIfFound    bool
	}{{t.creates, "exists", true}, {t.removes, "does not exist", false}} {
		if guard.pattern == "" {
			continue
		}
		found, err := matches(files, have.resolve(guard.pattern))
		if err != nil {
			return fmt.Errorf("cannot look for %s: %w", guard.pattern, err)
		} else if found == guard.stopsIfFound {
			have.needless = cmp.Or(have.needless, fmt.Sprintf("'%s' %s", guard.pattern, guard.reason))
		}
	}
	return nil
}

func (o *observation) resolve(pattern string) string {
	if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
		return path.Join("/", o.user.Home, rest)
	} else if !path.IsAbs(pattern) {
		return path.Join(o.folder, pattern)
	}
	return path.Clean(pattern)
}

// matches tells whether any file matches a shell's glob pattern. The SFTP library's Glob treats a failed listing as empty,
// which would make the command run a second time.
func matches(files *sftp.Client, pattern string) (bool, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		_, err := files.Lstat(pattern)
		if inside.IsAbsent(err) {
			return false, nil
		}
		return err == nil, err
	}
	return matchesBelow(files, "/", strings.Split(pattern[1:], "/"))
}

func matchesBelow(files *sftp.Client, folder string, parts []string) (bool, error) {
	if len(parts) == 0 {
		return true, nil
	}
	entries, err := files.ReadDir(folder)
	if inside.IsAbsent(err) {
		return false, nil
	}
	for _, entry := range entries {
		name := entry.Name()
		fits, _ := path.Match(strings.ReplaceAll(parts[0], "[!", "[^"), name) // a bad pattern only matches itself
		if name == parts[0] || fits && (name[0] != '.' || parts[0][0] == '.') {
			if found, err := matchesBelow(files, path.Join(folder, name), parts[1:]); found || err != nil {
				return found, err
			}
		}
	}
	return false, err
}

package file

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pkg/sftp"

	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
)

// mostLinks is Linux's limit for one path.
const mostLinks = 40

var errLoop = errors.New("is in a loop of links; repair them, or check dest")

// route is where a path leads once its links are followed. A part that does not exist stays as it is.
type route struct {
	real string
	// private means that not every user may pass through the folders on the way.
	private bool
}

// follow does the work itself, because the servers' SFTP does not resolve links.
func follow(files *sftp.Client, given string) (route, error) {
	found, rest, links := route{real: "/"}, strings.Split(given, "/"), 0
	for len(rest) > 0 {
		next := path.Join(found.real, rest[0])
		if rest = rest[1:]; next == found.real {
			continue
		}
		switch info, err := files.Lstat(next); {
		case inside.IsAbsent(err):
		case err != nil:
			return found, err
		case info.IsDir():
			found.private = found.private || info.Mode()&0o001 == 0
		case info.Mode().Type() == fs.ModeSymlink:
			target, err := files.ReadLink(next)
			if err != nil {
				return found, err
			} else if links++; links > mostLinks {
				return found, fmt.Errorf("%s %w", next, errLoop)
			}
			if rest, next = append(strings.Split(target, "/"), rest...), found.real; path.IsAbs(target) {
				next = "/"
			}
		}
		found.real = next
	}
	return found, nil
}

// checkMounts blocks a path that one of a stopped container's disks will cover. The server then shows only the root disk, so
// a new file would be hidden at the next start, and a deletion would miss the real one.
func (t *Wish) checkMounts(files *sftp.Client, have *observation) error {
	if len(have.access.Unmounted) == 0 {
		return nil
	}
	folder, err := follow(files, path.Dir(t.dest))
	if err != nil {
		return err
	}
	places := []string{path.Join(folder.real, path.Base(t.dest))}
	// Unless a link is to be deleted, its target decides what the task may do.
	if t.state != absent {
		if target, err := follow(files, t.dest); err == nil {
			places = append(places, target.real)
		} else if !errors.Is(err, errLoop) {
			return err
		}
	}
	for _, device := range slices.Sorted(maps.Keys(have.access.Unmounted)) {
		mount, err := follow(files, have.access.Unmounted[device])
		if err != nil {
			return err
		} else if slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place+"/", mount.real+"/") }) {
			have.access.Blocked = fmt.Errorf("it is on the disk %q, which is only mounted while the instance runs; start it first", device)
			break
		}
	}
	return nil
}

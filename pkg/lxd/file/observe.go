package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pkg/sftp"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// longestDiff is the size up to which a diff shows a file's lines.
const longestDiff = 128 << 10

// A rebuild leaves a stopped container's file server on the erased root disk, where every path seems absent.
// That server ends by itself within fileServerLife of its last request.
const fileServerLife = 22 * time.Second

var errErasedRoot = errors.New("the server still shows the root disk that a rebuild has erased; start the instance, or leave its files alone for half a minute")

// attributes are a path's permissions and owner.
type attributes struct{ mode, uid, gid uint32 }

// summary describes a file's content.
type summary struct {
	size int64
	// sha256 is empty where the size alone shows that the content differs.
	sha256 string
	// text is nil for content that is long or binary.
	text *string
}

func summarize(content io.Reader) (summary, error) {
	hash, start := sha256.New(), &lxd.Capture{Limit: longestDiff}
	// The large buffer lets SFTP ask for many pieces at once.
	size, err := io.CopyBuffer(io.MultiWriter(hash, start), struct{ io.Reader }{content}, make([]byte, 1<<20))
	found := summary{size: size, sha256: fmt.Sprintf("%x", hash.Sum(nil))}
	if text := start.String(); !start.Cut() && utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		found.text = &text
	}
	return found, err
}

type observation struct {
	access inside.Access
	kind   string
	attributes
	content summary
	// target is where a link points, and entries counts what a folder holds.
	target  string
	entries int
	// toFolder is set for a link that leads to a folder.
	toFolder bool
	// inPrivateFolder is only read for a file whose content is to change.
	inPrivateFolder bool
	// lacking lists the folders above the path that do not exist, the topmost first.
	lacking []string
	// ownerID and groupID are those that the task names.
	ownerID, groupID *uint32
	unknown          []error
}

func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	have.kind = absent
	if t.hasContent() && t.state == present && t.wanted == nil {
		content, err := t.open()
		if err != nil {
			return have, err
		}
		defer func() { _ = content.Close() }()
		wanted, err := summarize(content)
		if err != nil {
			return have, fmt.Errorf("src: %w", err)
		}
		t.wanted = &wanted
	}
	if have, err = t.readInstance(ctx); !errors.Is(err, errErasedRoot) {
		return have, err
	}
	// Any request would keep the old file server alive, so this cannot poll.
	if err := poll.Sleep(ctx, fileServerLife); err != nil {
		return have, err
	}
	return t.readInstance(ctx)
}

func (t *Wish) readInstance(ctx context.Context) (have observation, err error) {
	have.kind = absent
	if have.access, err = t.Reach(ctx, false); err != nil || !have.access.Open() {
		return have, err
	}
	err = t.Client.Files(ctx, t.Instance, func(files *sftp.Client) error {
		if err := t.readAccounts(files, &have); err != nil {
			return err
		}
		if err := t.checkMounts(files, &have); err != nil || !have.access.Open() {
			return err
		}
		if err := t.readPath(files, &have); err != nil {
			return err
		}
		if err := t.readPrivacy(files, &have); err != nil || have.kind != absent || !have.access.Stopped {
			return err
		}
		// Only a folder that has been deleted cannot be listed although it is there.
		if _, err := files.ReadDir("/"); inside.IsAbsent(err) {
			return errErasedRoot
		}
		return nil
	})
	return have, err
}

func (t *Wish) readAccounts(files *sftp.Client, have *observation) (err error) {
	find := func(name string, lookUp func(*sftp.Client, string) (inside.Account, error)) *uint32 {
		if name == "" || t.state == absent || err != nil {
			return nil
		}
		var account inside.Account
		if account, err = lookUp(files, name); errors.Is(err, inside.ErrNoAccount) {
			have.unknown, err = append(have.unknown, err), nil
			return nil
		}
		return &account.ID
	}
	have.ownerID, have.groupID = find(t.owner, inside.User), find(t.group, inside.Group)
	return err
}

func (t *Wish) readPath(files *sftp.Client, have *observation) error {
	info, err := files.Lstat(t.dest)
	if inside.IsAbsent(err) {
		return t.readParents(files, have)
	} else if err != nil {
		return err
	}
	// A link to a folder, such as /var/run, serves as that folder.
	if t.state != absent && info.Mode().Type() == fs.ModeSymlink {
		target, err := files.Stat(t.dest)
		if have.toFolder = err == nil && target.IsDir(); have.toFolder && t.state == directory && t.mode == nil && t.owner+t.group == "" {
			info = target
		}
	}
	stat := info.Sys().(*sftp.FileStat)
	have.attributes = attributes{stat.Mode & 0o7777, stat.UID, stat.GID}
	switch info.Mode().Type() {
	case 0:
		have.kind, have.content.size = present, info.Size()
		if t.wanted != nil && (info.Size() == t.wanted.size || info.Size() <= longestDiff) {
			have.content, err = t.readContent(files, max(t.wanted.size, longestDiff)+1)
		}
	case fs.ModeDir:
		if have.kind = directory; t.state == absent {
			var entries []fs.FileInfo
			entries, err = files.ReadDir(t.dest)
			have.entries = len(entries)
		}
	case fs.ModeSymlink:
		have.kind = link
		have.target, err = files.ReadLink(t.dest)
	default:
		have.kind = special
	}
	return err
}

func (t *Wish) readPrivacy(files *sftp.Client, have *observation) error {
	if t.wanted == nil || t.wanted.sha256 == have.content.sha256 {
		return nil
	}
	folder, err := follow(files, path.Dir(t.dest))
	have.inPrivateFolder = folder.private
	return err
}

func (t *Wish) readContent(files *sftp.Client, limit int64) (summary, error) {
	file, err := files.Open(t.dest)
	if err != nil {
		return summary{}, err
	}
	defer func() { _ = file.Close() }()
	return summarize(io.LimitReader(file, limit))
}

func (t *Wish) readParents(files *sftp.Client, have *observation) error {
	for parent := path.Dir(t.dest); parent != "/" && t.state != absent; parent = path.Dir(parent) {
		switch info, err := files.Stat(parent); {
		case inside.IsAbsent(err):
			have.lacking = append([]string{parent}, have.lacking...)
		case err != nil:
			return err
		case !info.IsDir():
			have.access.Blocked = fmt.Errorf("%s is not a folder; delete it first, or check dest", parent)
			return nil
		default:
			return nil
		}
	}
	return nil
}

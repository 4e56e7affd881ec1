package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// session is an SFTP connection to the instance that lasts for one step.
type session struct {
	*sftp.Client
	setSpecialMode func(at string, mode uint32) error
}

func (t *Wish) step(do func(session) error) func(context.Context) error {
	return func(ctx context.Context) error {
		setSpecialMode := func(at string, mode uint32) error {
			return module.Partial(t.Client.SetSpecialMode(ctx, t.Instance, at, mode))
		}
		return t.Client.Files(ctx, t.Instance, func(files *sftp.Client) error { return do(session{files, setSpecialMode}) })
	}
}

// setAttributes sets the owner first, since that clears the set-ID bits.
func (s session) setAttributes(at string, want attributes) error {
	if err := s.Chown(at, int(want.uid), int(want.gid)); err != nil {
		return fmt.Errorf("cannot set the owner %d:%d: %w", want.uid, want.gid, err)
	}
	if want.mode > 0o777 {
		return s.setSpecialMode(at, want.mode)
	}
	return s.Chmod(at, fs.FileMode(want.mode))
}

func (s session) makeFolders(folders []string, want attributes) error {
	for _, folder := range folders {
		// Another task may be making a folder beside this one.
		if err := s.MkdirAll(folder); err != nil {
			return err
		}
		if err := s.setAttributes(folder, want); err != nil {
			return err
		}
	}
	return nil
}

// replace writes the file in a private folder beside its place, and then renames it. So a failure leaves the old
// file, and no other user can open the new one before it has its mode.
func (t *Wish) replace(s session, want attributes) error {
	name := sha256.Sum256([]byte(path.Base(t.dest)))
	parent, prefix := path.Dir(t.dest), fmt.Sprintf(".brisk-virt-%x-", name[:6])
	entries, err := s.ReadDir(parent)
	if err != nil {
		return module.Refused(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			s.discard(path.Join(parent, entry.Name()))
		}
	}
	folder := path.Join(parent, prefix+rand.Text()[:10])
	if err := s.Mkdir(folder); err != nil {
		return module.Refused(fmt.Errorf("cannot write in %s: %w", parent, err))
	}
	defer s.discard(folder)
	part := path.Join(folder, partName)
	if err = s.Chmod(folder, 0o700); err == nil {
		err = t.upload(s, part)
	}
	if err == nil {
		err = s.setAttributes(part, want)
	}
	if err != nil {
		return module.Refused(fmt.Errorf("%w; nothing was replaced", err))
	}
	return s.PosixRename(part, t.dest)
}

const partName = "part"

// discard removes a temporary folder that replace made. If that fails, the next write to the same path removes it.
func (s session) discard(folder string) {
	_ = s.Remove(path.Join(folder, partName))
	_ = s.RemoveDirectory(folder)
}

func (t *Wish) upload(s session, to string) error {
	content, err := t.open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	file, err := s.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = file.ReadFromWithConcurrency(io.TeeReader(content, hash), 16)
	if err = cmp.Or(err, file.Close()); err == nil && fmt.Sprintf("%x", hash.Sum(nil)) != t.wanted.sha256 {
		err = errors.New("src changed while it was copied")
	}
	return err
}

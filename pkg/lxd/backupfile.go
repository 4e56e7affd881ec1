package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// BackupFile is a backup on the host that runs the module.
type BackupFile struct {
	Path string
	// Pool is where an instance is restored to, if not to the pool that it came from.
	Pool string
}

// ParseBackupSource reads a source of the type backup, which may have the keys in more too.
func ParseBackupSource(source map[string]any, more ...string) (backup BackupFile, err error) {
	known := append([]string{"type", "path"}, more...)
	for _, key := range slices.Sorted(maps.Keys(source)) {
		if _, isText := source[key].(string); source[key] != nil && (!isText || !slices.Contains(known, key)) {
			return backup, fmt.Errorf("source: %q is not valid for a backup; give text for any of %s", key, strings.Join(known, ", "))
		}
	}
	backup.Path, _ = source["path"].(string)
	backup.Pool, _ = source["pool"].(string)
	if source["type"] != "backup" || strings.TrimSpace(backup.Path) == "" {
		return backup, errors.New("source names no backup; write {type: backup, path: FILE}")
	}
	if below, inHome := strings.CutPrefix(backup.Path, "~/"); inHome {
		home, err := os.UserHomeDir()
		backup.Path = filepath.Join(home, below)
		return backup, err
	}
	return backup, nil
}

// BackupIndex is what a backup says of itself.
type BackupIndex struct {
	Name, Pool string
	// Type is container, virtual-machine or custom.
	Type      string
	Optimized bool
	Config    struct {
		// The newest LXD writes Instance, and the others Container.
		Container, Instance *api.Instance
		Volume              *api.StorageVolume
	}
}

// holdsImage tells whether the backup has a disk image or a storage driver's own stream, and not plain files.
func (i BackupIndex) holdsImage() bool {
	volume := i.Config.Volume
	return i.Optimized || i.Type == string(api.InstanceTypeVM) || i.Type == "custom" && volume != nil && volume.ContentType != "filesystem"
}

// Index reads the backup's index. The index is empty if the backup has a format that only the server can unpack.
func (b BackupFile) Index(ctx context.Context) (index BackupIndex, err error) {
	file, err := OpenArchive(b.Path)
	if err != nil {
		return index, err
	}
	defer func() { _ = file.Close() }() // only read
	text, err := ReadFromArchive(ctx, file, "backup/index.yaml")
	if err != nil || yaml.Unmarshal(text, &index) != nil {
		return BackupIndex{}, b.damage(ctx, err)
	}
	return index, nil
}

// damage explains an error in unpacking. The servers would wait for ever for the rest of such a file.
func (b BackupFile) damage(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, errUnreadable) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%q is cut short or damaged (%w); copy it again, or restore another backup", b.Path, err))
}

// verify unpacks all of a backup that holds an image. The servers leave plain files to tar, which notices an early end.
func (b BackupFile) verify(ctx context.Context, file *os.File) error {
	index, err := b.Index(ctx)
	if err != nil || !index.holdsImage() {
		return err
	}
	return b.damage(ctx, unpack(ctx, io.NewSectionReader(file, 0, math.MaxInt64), func(tarball io.Reader) error {
		_, err := io.Copy(io.Discard, tarball)
		return err
	}))
}

// Restore uploads the backup to a collection, under the given name.
func (b BackupFile) Restore(ctx context.Context, client *Client, collection, name string) error {
	file, err := OpenArchive(b.Path)
	if err != nil {
		return module.Refused(err)
	}
	defer func() { _ = file.Close() }() // only read
	if err := b.verify(ctx, file); err != nil {
		return module.Refused(err)
	}
	// Each server reads only the headers with its own prefix.
	header := map[string]string{"Content-Type": "application/octet-stream", "X-LXD-name": name, "X-Incus-name": name}
	if b.Pool != "" {
		header["X-LXD-pool"], header["X-Incus-pool"] = b.Pool, b.Pool
	}
	if _, err := client.Write(ctx, Request{Method: http.MethodPost, Path: collection, Body: io.MultiReader(file), Header: header}); err != nil {
		return fmt.Errorf("file %q: %w", b.Path, err)
	}
	return nil
}

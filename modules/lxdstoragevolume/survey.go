package lxdstoragevolume

import (
	"context"
	"os"
	"path/filepath"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

// folder is where the volume lies on its host.
func (t *task) folder(ctx context.Context, volume object.Subject) (object.Folder, error) {
	folder := object.Folder{Pool: t.pool, Below: filepath.Join("custom", volume.Client.Project+"_"+volume.Name)}
	if location := volume.Field("location"); location != "none" {
		folder.Member = location
	}
	pool, err := lxd.Find[api.StoragePool](ctx, volume.Client, lxd.Query(lxd.Path("storage-pools", t.pool), "target", folder.Member))
	if pool != nil {
		folder.Source = pool.Config["source"]
	}
	return folder, err
}

func (t *task) surveyDeletion(ctx context.Context, volume object.Subject, found *object.Findings) error {
	if err := volume.ListLost(ctx, found, "snapshots", "backups"); err != nil {
		return err
	}
	folder, err := t.folder(ctx, volume)
	if err == nil {
		found.Users, err = volume.UsersByPath(ctx, folder)
	}
	return err
}

// surveyResize measures the file of a block volume, whose configuration may have no size or an old one.
// Where there is no file to see, the server refuses to shrink it.
func (t *task) surveyResize(ctx context.Context, volume object.Subject, found *object.Findings) error {
	part := volume.Parts[0]
	wanted, changes := part.NewSize()
	if !changes || wanted == 0 || volume.Field("content_type") != "block" {
		return nil
	}
	folder, err := t.folder(ctx, volume)
	if err != nil || !filepath.IsAbs(folder.Source) {
		return err
	}
	local, err := volume.IsLocal(ctx, folder.Member)
	// The server rounds a disk up to whole blocks of this size.
	const block = 16 << 10
	if disk, statErr := os.Stat(filepath.Join(folder.Source, folder.Below, "root.img")); local && statErr == nil && wanted+block <= disk.Size() {
		found.Refusals = append(found.Refusals, object.CutsShort("its disk", disk.Size(), part.After["size"]))
	}
	return err
}

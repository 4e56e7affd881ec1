package volume

import (
	"context"
	"os"
	"path/filepath"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

// folder is where the volume lies on its host.
func (t *Wish) folder(ctx context.Context, volume object.Subject) (object.Folder, error) {
	return object.VolumeFolder(ctx, volume.Client, t.pool, volume.Name, volume.Field("location"))
}

func (t *Wish) surveyDeletion(ctx context.Context, volume object.Subject, found *object.Findings) error {
	if err := volume.ListLost(ctx, found, "snapshots", "backups"); err != nil {
		return err
	}
	folder, err := t.folder(ctx, volume)
	if err == nil {
		found.Users, err = volume.UsersByPath(ctx, folder)
	}
	return err
}

// surveyResize keeps a block device from shrinking when its configuration has no size or an old one.
func (t *Wish) surveyResize(ctx context.Context, volume object.Subject, found *object.Findings) error {
	part := volume.Parts[0]
	if !part.Built && t.Build != nil {
		return t.surveyBackup(ctx, found)
	}
	wanted, changes := part.NewSize()
	if !changes || wanted == 0 || volume.Field("content_type") != "block" && part.Before["block.filesystem"] == "" {
		return nil
	}
	folder, err := t.folder(ctx, volume)
	if err != nil {
		return err
	}
	local, err := volume.IsLocal(ctx, folder.Member)
	// The server rounds a disk up to whole blocks of this size.
	const block = 16 << 10
	switch disk, statErr := os.Stat(filepath.Join(folder.Source, folder.Below, "root.img")); {
	case local && filepath.IsAbs(folder.Source) && statErr == nil:
		if wanted+block <= disk.Size() {
			found.Refusals = append(found.Refusals, object.CutsShort("its disk", disk.Size(), part.After["size"]))
		}
	case part.Before["size"] == "":
		if refusal := object.OnlyGrows(lxd.DefaultBlockSize, part.After["size"]); refusal != nil {
			found.Refusals = append(found.Refusals, refusal)
		}
	}
	return err
}

package template

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// upload always sends a checksum, so that the node only stores a file that has arrived whole.
func (w *Wish) upload(ctx context.Context, node, name string) error {
	file, err := os.Open(w.src)
	if err != nil {
		return module.Refused(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return module.Refused(err)
	}
	params := proxmox.Params{"content": w.content, "checksum-algorithm": w.algorithm, "checksum": w.checksum}
	if w.checksum == "" {
		// Closing the file lets a signal end the reading.
		defer context.AfterFunc(ctx, func() { _ = file.Close() })()
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(file, 0, info.Size())); err != nil {
			return module.Refused(cmp.Or(context.Cause(ctx), err))
		}
		params["checksum-algorithm"], params["checksum"] = "sha256", hex.EncodeToString(sum.Sum(nil))
	}
	return w.client.Upload(ctx, node, w.storage, params, proxmox.StoredName(name), io.LimitReader(file, info.Size()), info.Size())
}

func (w *Wish) download(ctx context.Context, node, name string, source proxmox.Params) error {
	params := maps.Clone(source).Set("content", w.content).Set("filename", proxmox.StoredName(name))
	err := w.client.Write(ctx, http.MethodPost, proxmox.StoragePath(node, w.storage, "/download-url"), params, w.client.Limits.Copy)
	if proxmox.FileExists.In(err) {
		return module.Conflict(err)
	}
	return err
}

// replace transfers the file twice, since the server cannot rename one. A download never overwrites, and a failed upload
// removes the file that it was to overwrite. So a staged copy is completed before the old file is removed, and is kept until
// the final copy is complete.
func (w *Wish) replace(ctx context.Context, have snapshot, source proxmox.Params, fetch func(context.Context) error) (err error) {
	staged := w.folder() + w.stagedName()
	if have.staged != nil {
		if err := w.client.DeleteFile(ctx, have.node, staged); err != nil {
			return err
		}
	}
	if w.src != "" {
		err = w.upload(ctx, have.node, w.stagedName())
	} else {
		err = w.download(ctx, have.node, w.stagedName(), source)
	}
	if err != nil && have.staged != nil {
		return module.Partial(err)
	} else if err != nil {
		return err
	}
	if err = w.client.DeleteFile(ctx, have.node, have.file.VolID); err == nil {
		err = fetch(ctx)
	}
	if err != nil {
		return module.Partial(fmt.Errorf("%w; the new file is whole as %s, and the next run finishes the job", err, staged))
	}
	return module.Partial(w.client.DeleteFile(ctx, have.node, staged))
}

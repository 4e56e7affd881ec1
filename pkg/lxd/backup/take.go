package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// copyLifetime is when the server deletes its copy by itself, should the task be killed and never run again.
const copyLifetime = 24 * time.Hour

// take has the server create a backup, and downloads it. It then deletes the server's copy, even after a failure.
func (t *Wish) take(ctx context.Context) error {
	body := map[string]any{
		"name": t.name(), "expires_at": time.Now().Add(copyLifetime).UTC(), "optimized_storage": t.optimized,
		"compression_algorithm": strings.TrimSpace(t.compression),
	}
	if t.of.IsVolume() {
		body["volume_only"] = !t.snapshots
	} else {
		body["instance_only"] = !t.snapshots
	}
	if _, err := t.client.Write(ctx, lxd.Request{Method: http.MethodPost, Path: t.of.Path("backups"), Body: body}); err != nil {
		return err
	}
	err := lxd.WriteWhole(t.dest, func(file *os.File) error { return t.download(ctx, file) })
	if cleanErr := t.deleteCopy(context.WithoutCancel(ctx)); cleanErr != nil {
		return module.Partial(errors.Join(err, fmt.Errorf("the server keeps its copy for a day, or until the task runs again: %w", cleanErr)))
	}
	return module.Refused(err)
}

func (t *Wish) download(ctx context.Context, file *os.File) error {
	return t.client.ReadExport(ctx, t.of.Path("backups", t.name(), "export"), func(body io.Reader, contentType string) error {
		size, err := io.Copy(file, body)
		if err == nil && (size == 0 || strings.HasPrefix(contentType, "text/") || strings.HasPrefix(contentType, "application/json")) {
			err = fmt.Errorf("%s: the reply is not a backup; check url, and any proxy on the way", t.client.Endpoint())
		}
		return err
	})
}

func (t *Wish) deleteCopy(ctx context.Context) error {
	_, err := t.client.Write(ctx, lxd.Request{Method: http.MethodDelete, Path: t.of.Path("backups", t.name())})
	if lxd.IsNotFound(err) {
		return nil
	}
	return err
}

package volume

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// surveyBackup looks for obstacles to restoring a missing volume from its backup file.
func (t *Wish) surveyBackup(ctx context.Context, found *object.Findings) error {
	index, err := t.backup.Index(ctx)
	switch stored := index.Config.Volume; {
	case errors.Is(err, lxd.ErrNoFile):
		found.Missing = append(found.Missing, err)
	case err != nil:
		return err
	case index.Type != "" && index.Type != "custom":
		found.Refusals = append(found.Refusals, fmt.Errorf("%q is the backup of an instance; restore it with the instance module", t.backup.Path))
	case stored != nil && t.contentType != "" && stored.ContentType != t.contentType:
		found.Refusals = append(found.Refusals, fmt.Errorf("the content_type of %q is %s; drop the option", t.backup.Path, stored.ContentType))
	case stored != nil && t.Config["size"] != nil:
		size, _ := lxd.Text(t.Config["size"])
		if refusal := object.OnlyGrows(stored.Config["size"], size); refusal != nil {
			found.Refusals = append(found.Refusals, refusal)
		}
	}
	return nil
}

// restore unpacks the backup under another name, since the server lists a volume before its files are whole.
func (t *Wish) restore(ctx context.Context, client *lxd.Client) error {
	interim := object.Holder{Pool: t.pool, Volume: fmt.Sprintf("brisk-restoring-%.6x", sha256.Sum256([]byte(t.Name))), Target: t.Target}
	if err := errors.Join(interim.Check(), interim.AwaitIdle(ctx, client)); err != nil {
		return module.Refused(err)
	}
	if _, err := client.Write(ctx, lxd.Request{Method: http.MethodDelete, Path: interim.Path()}); err != nil && !lxd.IsNotFound(err) {
		return err
	}
	collection := lxd.Query(lxd.Path("storage-pools", t.pool, "volumes", "custom"), "target", interim.Target)
	if err := t.backup.Restore(ctx, client, collection, interim.Volume); err != nil {
		return err
	}
	_, err := client.Write(ctx, lxd.Request{Method: http.MethodPost, Path: interim.Path(), Body: map[string]string{"name": t.Name}})
	return module.Partial(err)
}

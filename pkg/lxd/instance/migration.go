package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (in *Wish) findPeer(ctx context.Context, catalog *lxd.Catalog, from *origin) (err error) {
	if from.source["operation"] != nil {
		return nil // the user has already started the migration on the other server
	}
	if from.text("server") == "" {
		return errors.New("a migration needs source.server, the URL or remote that has the instance")
	}
	if mode := from.text("mode"); mode != "" && mode != "pull" {
		return fmt.Errorf("source.mode %q is not supported for a migration; use pull", mode)
	}
	if from.text("source") == "" {
		from.source["source"] = in.Name
	}
	if from.peer, err = in.client.ConnectTo(ctx, from.text("server"), from.text("certificate"), from.text("project")); err != nil {
		return fmt.Errorf("source.server: %w", errors.New(strings.ReplaceAll(err.Error(), "server_cert", "source.certificate")))
	}
	if !strings.HasPrefix(from.peer.Endpoint(), "https:") {
		return errors.New("source.server must be an HTTPS address, which this server can reach too")
	}
	return from.findOriginal(ctx, catalog, from.peer)
}

// openMigration has the other server offer the instance, and returns the source that pulls it.
// The offer is never cancelled: it lapses by itself, and cancelling can crash LXD 5.0.
func (o origin) openMigration(ctx context.Context) (map[string]any, error) {
	info, err := o.peer.Info(ctx)
	if err != nil {
		return nil, module.Refused(err)
	}
	name := o.text("source")
	offer, err := o.peer.Submit(ctx, lxd.Request{Method: http.MethodPost, Path: sourcePath(name), Body: map[string]any{
		"name": name[strings.LastIndex(name, "/")+1:], "migration": true, "live": o.source["live"] == true,
		"instance_only": o.source["instance_only"] == true, "allow_inconsistent": o.source["allow_inconsistent"] == true,
	}})
	if err == nil && offer == nil {
		err = errors.New("no migration was opened")
	}
	if err != nil {
		return nil, module.Refused(fmt.Errorf("source.server: %w", err))
	}
	source := maps.Clone(o.source)
	for _, key := range []string{"server", "source", "project"} {
		delete(source, key)
	}
	maps.Copy(source, map[string]any{
		"mode": "pull", "operation": o.peer.Endpoint() + lxd.Path("operations", offer.ID), "secrets": offer.Metadata,
		"certificate": info.Environment.Certificate, "base-image": o.original.Config["volatile.base_image"],
	})
	return source, nil
}

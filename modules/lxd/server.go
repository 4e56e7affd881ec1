package lxd

import (
	"context"
	"errors"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/server"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func serverModules() []module.Module {
	return twins(names{LXD: "lxd_server", Incus: "incus_server"}, serverDoc,
		func(connection lxd.Connection) module.Task { return &serverTask{Connection: connection} })
}

type serverTask struct {
	lxd.Connection
	wish server.Wish
}

func (t *serverTask) Spec() argspec.Spec { return argspec.Join(t.wish.Spec(), t.Connection.Spec()) }

// Run also looks for the server where an earlier run of the task has moved it.
func (t *serverTask) Run(ctx context.Context, run *module.Run) error {
	if err := t.wish.Check(run); err != nil {
		return err
	}
	client, err := t.Connect(ctx, run, "")
	if failure, ok := errors.AsType[*httpguard.Error](err); ok && !failure.Sent && t.wish.NextURL(t.URL) != "" {
		moved := t.Connection
		moved.URL = t.wish.NextURL(t.URL)
		// The password is dropped, because a server that was moved trusts the client already. The token stays, since it
		// identifies the server's certificate.
		moved.TrustPassword = ""
		if found, movedErr := moved.Connect(ctx, run, ""); movedErr == nil {
			client, err = found, nil
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", &t.wish, err)
	} else if client == nil {
		return nil
	}
	return t.wish.On(client).Converge(ctx)
}

func serverDoc() module.Doc {
	return module.Doc{
		Summary: "Manage the settings of an LXD or Incus server",
		Description: "Sets and unsets the keys that C(lxc config) and C(incus config) manage for the server itself.\n\n" +
			"A task may change the C(core.https_address) that it is connected through. " +
			"It then reconnects at the new address, and a later run tries that address if nothing answers at O(url). " +
			"Over HTTPS, a task refuses to unset the address, or to change it to a loopback address that it could not reach.",
		Returns: []module.Return{
			module.ActionsReturn,
			{Name: "config", Type: argspec.Dict, Sample: `{"core.https_address": ":8443"}`,
				Doc: "The keys that differ from their defaults after the task. Sensitive values are hidden, unless O(reveal) is set."},
			{Name: "url", Type: argspec.Str, Sample: `"https://host1.example.org:8443"`, Doc: "The address at which later tasks can reach the server, by the same kind of connection as this task."},
		},
		Examples: `
- name: Listen on the network, and keep cached images for a month
  brisk.virt.lxd_server:
    config:
      core.https_address: ":8443"
      images.remote_cache_expiry: 30
      core.proxy_http: null
`,
	}
}

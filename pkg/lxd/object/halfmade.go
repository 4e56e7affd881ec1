package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// creationGrace is how long a server outside a cluster gets to finish an object that somebody else is creating.
const creationGrace = 5 * time.Second

// daemon identifies the process that serves a cluster member, or the task's target. An object is marked with this while it
// is created. If the same daemon still runs, it has finished the creation or undone it. If it died, it may have left only a
// record.
func (r *Wish) daemon(ctx context.Context, member string) (string, error) {
	if member = cmp.Or(member, r.Target); member == loneServer {
		member = ""
	}
	var server api.Server
	err := r.client.Get(ctx, lxd.Query(lxd.Path(), "target", member), &server)
	if !server.Environment.ServerClustered {
		server.Environment.ServerName = loneServer
	}
	return fmt.Sprint(server.Environment.ServerName, " ", server.Environment.ServerPid), err
}

// markOf returns the object's mark. It returns "" if the task unsets the mark, which declares the object sound.
func (r *Wish) markOf(have settings) string {
	if wanted, given := r.config[lxd.MarkKey]; given && wanted == "" {
		return ""
	}
	return have.Config[lxd.MarkKey]
}

// readSettled reads an object. Outside a cluster, it waits a moment for a pending one to be finished.
func (r *Wish) readSettled(ctx context.Context, path string) (object *record, err error) {
	err = poll.Until(ctx, creationGrace, time.Second, func() (bool, error) {
		object, err = r.read(ctx, path)
		ctx = module.Live(ctx)
		return object == nil || !object.unfinished() || object.clustered(), err
	})
	if errors.Is(err, poll.ErrTimeout) {
		err = nil
	}
	return object, err
}

// halfMade returns the refusal for an object that a daemon left unfinished, and that no request can finish. Such an object
// is never recreated automatically, since it may already be in use.
func (r *Wish) halfMade(ctx context.Context, object *record) (refusal, err error) {
	if object == nil {
		return nil, nil
	}
	if object.unfinished() && !object.clustered() {
		return fmt.Errorf("it is half made (%s), as after a crash of the daemon; unless somebody is still creating it, "+
			"delete it with state absent, clear away what it left on the host, and run this task again", object.Status), nil
	}
	creator := r.markOf(object.settings)
	if creator == "" || !r.kind.MarksCreation {
		return nil, nil
	}
	member, _, _ := strings.Cut(creator, " ")
	if daemon, err := r.daemon(ctx, member); err != nil || daemon == creator {
		return nil, err
	}
	return fmt.Errorf("it may be half made, as the daemon ended before its creation was confirmed; "+
		"delete it with state absent and run this task again, or unset its key %s if it is sound", lxd.MarkKey), nil
}

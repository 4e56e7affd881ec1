package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// notePrefix begins a note in a container's description that lists its mount points while they are detached. A later run
// restores them from it if the task is interrupted.
const notePrefix = "brisk.virt: run proxmox_snap again to restore "

// note is what has to be put back.
type note struct {
	Mounts  proxmox.Params `json:"mounts"`
	Running bool           `json:"running"`
}

// readNote also returns the user's own description.
func readNote(guest *proxmox.Guest) (n note, description string, found bool) {
	first, rest, _ := strings.Cut(guest.Config["description"], "\n")
	text, found := strings.CutPrefix(first, notePrefix)
	if !found || guest.Type != proxmox.LXC || json.Unmarshal([]byte(text), &n) != nil {
		return n, guest.Config["description"], false
	}
	// Whoever may edit a description must not get root to set just any key.
	maps.DeleteFunc(n.Mounts, func(key, _ string) bool { return !isMount(key) })
	return n, rest, true
}

// writtenTo is the change that puts the note above the user's own description.
func (n note) writtenTo(guest *proxmox.Guest) proxmox.Params {
	text, _ := json.Marshal(n)
	_, description, _ := readNote(guest)
	return proxmox.Params{"description": notePrefix + string(text) + "\n" + description}
}

func isMount(key string) bool { return strings.TrimRight(key, "0123456789") == "mp" }

func mounts(guest *proxmox.Guest) proxmox.Params {
	found := maps.Clone(guest.Config)
	maps.DeleteFunc(found, func(key, _ string) bool { return !isMount(key) })
	return found
}

// lacking lists the mount points that are still detached.
func (n note) lacking(guest *proxmox.Guest) proxmox.Params {
	away := maps.Clone(n.Mounts)
	maps.DeleteFunc(away, func(key, _ string) bool { return guest.Config[key] != "" })
	return away
}

func (n note) changes(guest *proxmox.Guest) []module.Change {
	_, description, _ := readNote(guest)
	changes := []module.Change{proxmox.Change("description", guest.Config["description"], description)}
	for key, value := range n.lacking(guest) {
		changes = append(changes, proxmox.Change(key, "", value))
	}
	if n.Running && !guest.IsUp() {
		changes = append(changes, module.Changed(guest.State, proxmox.Running, "state"))
	}
	return changes
}

func (s *Wish) checkUnbind(guest *proxmox.Guest) error {
	if !s.client.IsRoot() {
		return errors.New("unbind needs root@pam with api_password, since nobody else could put the mount points back")
	} else if guest.Config["protection"] == "1" {
		return errors.New("unbind cannot take mount points from a protected container; turn protection off first")
	}
	return nil
}

// withoutMounts detaches the mount points while create runs. It puts them back even if the snapshot fails.
func (s *Wish) withoutMounts(guest *proxmox.Guest, create func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := s.client.ReadConfig(ctx, guest); err != nil {
			return module.Refused(err)
		}
		n := note{Mounts: mounts(guest), Running: guest.IsUp()}
		if err := s.client.Configure(ctx, guest, n.writtenTo(guest)); err != nil {
			return err
		}
		err := s.power(ctx, guest, proxmox.Stopped)
		if err == nil {
			err = s.client.ReadConfig(ctx, guest)
		}
		if err == nil {
			// Another tool, or a pending change, may have altered them during the shutdown.
			n.Mounts = mounts(guest)
			err = s.client.Configure(ctx, guest, n.writtenTo(guest).Set("delete", strings.Join(slices.Sorted(maps.Keys(n.Mounts)), ",")))
		}
		if err == nil {
			err = create(ctx)
		}
		putBack := s.rebind
		if errors.Is(err, proxmox.ErrInDoubt) {
			// The write may still arrive and undo this, so the note stays for the next run.
			putBack = s.restore
		}
		if failed := putBack(ctx, guest, n); failed != nil {
			err = errors.Join(err, fmt.Errorf("run the task again to restore the mount points, which are noted in the description: %w", failed))
		}
		return module.Partial(err)
	}
}

// rebind puts back what the note lists, and removes the note.
func (s *Wish) rebind(ctx context.Context, guest *proxmox.Guest, n note) error {
	if err := s.restore(ctx, guest, n); err != nil {
		return err
	}
	if err := s.client.ReadConfig(ctx, guest); err != nil {
		return module.Partial(err)
	}
	_, description, _ := readNote(guest)
	return module.Partial(s.client.Configure(ctx, guest, proxmox.Params{"description": description}.Deleting()))
}

func (s *Wish) restore(ctx context.Context, guest *proxmox.Guest, n note) error {
	// A container that is shutting down still counts as running.
	if err := s.client.AwaitIdle(ctx, guest.Place); err != nil {
		return module.Refused(err)
	}
	now, err := s.client.Read(ctx, guest.Place)
	if err != nil {
		return module.Refused(err)
	}
	*guest = *now
	if away := n.lacking(guest); len(away) > 0 {
		err = s.client.Configure(ctx, guest, away)
	}
	if err == nil && n.Running {
		err = s.power(ctx, guest, proxmox.Running)
	}
	return module.Partial(err)
}

func (s *Wish) power(ctx context.Context, guest *proxmox.Guest, goal lifecycle.State) error {
	if guest.State == goal {
		return nil
	}
	path, params, limit := "/status/start", proxmox.Params{}, s.client.Limits.Task+proxmox.StopGrace
	if goal == proxmox.Stopped {
		path, params["timeout"] = "/status/shutdown", strconv.Itoa(int(s.client.Limits.Task/time.Second))
	}
	if err := s.client.Write(ctx, http.MethodPost, guest.Path(path), params, limit); err != nil && !proxmox.AlreadyRunning.In(err) {
		return err
	}
	return s.client.Reach(ctx, guest, string(goal), limit, func(now *proxmox.Guest) bool { return now.State == goal })
}

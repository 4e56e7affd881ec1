package proxmox

import (
	"context"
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
	"github.com/brisk-virt/brisk.virt/pkg/poll"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// The states of a guest.
const (
	Absent     lifecycle.State = "absent"
	Stopped    lifecycle.State = "stopped"
	Running    lifecycle.State = "running"
	Paused     lifecycle.State = "paused"
	Hibernated lifecycle.State = "hibernated"
	Template   lifecycle.State = "template"
)

// Guest is a VM or a container, as its node has it now.
type Guest struct {
	Place
	Pool string
	// Config has the pending changes merged in, so that they do not count as differences again.
	Config map[string]string
	Digest string
	// Mark says which fleet created the guest. It is a line of the description, and is removed from the one in Config.
	Mark string
	// Pending holds the changes that await a restart.
	Pending map[string]PendingChange
	State   lifecycle.State
	// HA means that the cluster's manager starts, stops and moves the guest.
	HA bool
	// HAState is what that manager is doing with it, such as started, migrate or error.
	HAState string
	// unseeded are the keys whose values the cloud-init drive only gets at the next start.
	unseeded []string
}

// IsUp tells whether the guest has a process.
func (g *Guest) IsUp() bool { return g.State == Running || g.State == Paused }

// AwaitsVolume tells whether a slot only gets its volume at the next restart, and cannot be resized until then.
func (g *Guest) AwaitsVolume(key string) bool {
	change, pending := g.Pending[key]
	now, _ := property.Drive().Parse(string(change.Value))
	next, _ := property.Drive().Parse(g.Config[key])
	return pending && now["file"] != next["file"]
}

// Leaving returns the disk in a slot that looks empty because its removal awaits a restart. A new disk there would replace
// it.
func (g *Guest) Leaving(key string) string {
	change := g.Pending[key]
	if drive, _ := property.Drive().Parse(string(change.Value)); change.Delete.Int() > 0 && (property.IsDrive(key) || property.IsMount(key)) && !drive.IsCD() {
		return drive["file"]
	}
	return ""
}

// Unlocked refuses a guest whose configuration cannot be written.
func (g *Guest) Unlocked() error {
	switch lock := g.Config["lock"]; lock {
	case "":
		return nil
	case "suspended":
		return errors.New("VM is locked (suspended) because it hibernates; start it first")
	default:
		return fmt.Errorf("%s is locked (%s); wait for that to end or, %s", g.noun(), lock, g.unlockRemedy(lock))
	}
}

// Read reads a guest whose place is known. Pool stays empty.
func (c *Client) Read(ctx context.Context, place Place) (*Guest, error) {
	guest := &Guest{Place: place}
	if err := c.ReadConfig(ctx, guest); err != nil {
		return nil, err
	}
	if err := c.readState(ctx, guest); err != nil {
		return nil, err
	}
	if guest.IsUp() {
		return guest, c.ReadPending(ctx, guest)
	}
	return guest, nil
}

// ReadConfig refreshes Config and Digest.
func (c *Client) ReadConfig(ctx context.Context, guest *Guest) error {
	var config map[string]Text
	if err := c.Get(ctx, guest.Path("/config"), &config); err != nil {
		return err
	}
	if guest.Digest = string(config["digest"]); guest.Digest == "" {
		return c.explain(errNotTheAPI)
	}
	delete(config, "digest")
	guest.Config = c.adopt(config)
	guest.takeMark()
	return nil
}

// adopt converts a configuration that the server sent, and registers its QEMU arguments as secrets.
func (c *Client) adopt(config map[string]Text) map[string]string {
	c.hideArguments(string(config["args"]))
	plain := make(map[string]string, len(config))
	for key, value := range config {
		plain[key] = string(value)
	}
	return plain
}

type guestStatus struct {
	Status, QMPStatus string
	HA                struct{ Managed, State Text }
}

// readStatus reads a guest's status. In a preview it takes that from the cached lists.
func (c *Client) readStatus(ctx context.Context, guest Place) (now guestStatus, err error) {
	if module.InPreview(ctx) {
		inCluster, clusterErr := c.byID(ctx)
		onNode, nodeErr := c.nodeList(ctx, Place{Node: guest.Node, Type: guest.Type})
		if row, isListed := onNode[Text(strconv.Itoa(guest.ID))]; isListed && clusterErr == nil && nodeErr == nil {
			now.Status, now.QMPStatus = row.Status, row.QMPStatus
			if now.HA.State = Text(inCluster[guest.ID].HAState); now.HA.State != "" && now.HA.State != "ignored" {
				now.HA.Managed = "1"
			}
			return now, nil
		}
	}
	err = c.Get(ctx, guest.Path("/status/current"), &now)
	return now, err
}

func (c *Client) readState(ctx context.Context, guest *Guest) error {
	now, err := c.readStatus(ctx, guest.Place)
	if err != nil {
		return err
	}
	guest.HA, guest.HAState = now.HA.Managed == "1", string(now.HA.State)
	switch {
	case now.Status == "running" && slices.Contains([]string{"paused", "suspended", "prelaunch"}, now.QMPStatus):
		guest.State = Paused
	case now.Status == "running":
		guest.State = Running
	case now.Status != "stopped":
		return fmt.Errorf("https://%s reports the unknown status %q; check the VM on node '%s'", c.address, oneLine(now.Status), guest.Node)
	case guest.Config["template"] == "1":
		guest.State = Template
	case guest.Config["lock"] == "suspended":
		guest.State = Hibernated
	default:
		guest.State = Stopped
	}
	return nil
}

// Configure writes settings, provided that nobody else has changed them since the guest was read.
func (c *Client) Configure(ctx context.Context, guest *Guest, settings Params) error {
	// A change to a volume may take long, so it is sent as POST. Only POST runs as a background task.
	method, limit := http.MethodPut, c.Limits.Task
	for _, key := range append(slices.Collect(maps.Keys(settings)), property.List(settings["delete"])...) {
		if guest.Type == QEMU && (property.IsDrive(key) || strings.HasPrefix(key, "unused")) {
			method, limit = http.MethodPost, c.Limits.Copy
		}
	}
	err := c.Write(ctx, method, guest.Path("/config"), guest.keepMark(settings).Set("digest", guest.Digest), limit)
	failure, ok := errors.AsType[*serverError](err)
	if !ok || IsGone(err) || IsUnreachable(err) || stale.In(err) {
		return err
	}
	// An update is not atomic, so only the digest tells whether a failed one left a trace.
	after := Guest{Place: guest.Place}
	if c.ReadConfig(ctx, &after) == nil && after.Digest == guest.Digest {
		return module.Refused(err)
	} else if failure.status == http.StatusInternalServerError {
		return module.Partial(err)
	}
	return err
}

// Resize grows a disk to a size. Being absolute, it does no harm if it is repeated.
func (c *Client) Resize(ctx context.Context, guest *Guest, disk string, size property.Size, extra Params) error {
	params := Params{"disk": disk, "size": size.String(), "digest": guest.Digest}
	maps.Copy(params, extra)
	err := c.Write(ctx, http.MethodPut, guest.Path("/resize"), params, c.Limits.Copy)
	if err != nil || guest.Pending[disk].Pending == "" {
		return err
	}
	// A pending change of the disk would bring the old size back into the configuration.
	if err = c.ReadConfig(ctx, guest); err == nil {
		drive, _ := property.Drive().Parse(guest.Config[disk])
		if drive["file"] != "" {
			drive["size"] = size.String()
			err = c.Configure(ctx, guest, Params{disk: property.Drive().Print(drive)}.Set("skiplock", extra["skiplock"]))
		}
	}
	return module.Partial(err)
}

// Reach waits until a guest is as wanted. That is needed for an HA guest, whose tasks end before anything has happened.
func (c *Client) Reach(ctx context.Context, guest *Guest, goal string, limit time.Duration, reached func(*Guest) bool) error {
	err := poll.Until(ctx, limit, time.Second, func() (bool, error) {
		now, err := c.Read(ctx, guest.Place)
		if IsGone(err) {
			now, err = c.Peek(ctx, Selector{ID: guest.ID, Containers: true})
		}
		if err != nil {
			return false, err
		} else if now == nil {
			return false, errors.New("the VM was removed meanwhile")
		}
		if *guest = *now; reached(guest) {
			return true, nil
		} else if guest.HAState == "error" {
			return false, fmt.Errorf("the HA manager has given up on the VM, which is not %s; see the cluster's task log, and set the resource to disabled to clear the error", goal)
		}
		return false, nil
	})
	if errors.Is(err, poll.ErrTimeout) {
		return fmt.Errorf("timeout: the server took the request, but after %s the VM is not %s; see the cluster's task log, or raise timeout", limit, goal)
	}
	return err
}

// Change is the change of one key, where an empty value is an unset key.
func Change(key, before, after string) module.Change {
	shown := func(value string) any {
		if value == "" {
			return nil
		} else if key == "sshkeys" {
			return property.Unescape(value)
		}
		return value
	}
	change := module.Changed(shown(before), shown(after), "config", key)
	if isSecretKey(key) {
		return change.Hide()
	}
	return change
}

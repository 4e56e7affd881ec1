package instance

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// completionKey is set by the server as the last act of a creation, and removed by the first start.
const completionKey = "volatile.apply_template"

// The jobs that leave a mark.
const (
	creating   = "create"
	deleting   = "delete"
	restarting = "restart"
	rebuilding = "rebuild"
	Restoring  = "restore"
)

// Mark says that a job on an instance has begun and is not known to have ended. The zero value is no mark.
type Mark struct {
	Job string
	// Source is the digest of a creation's source, the snapshot that is being restored, or the image that a rebuild replaces.
	Source string
	// Running says that the job interrupts a running instance: this one, or a copy's original.
	Running bool
	// image is the image that a rebuild installs.
	image imageName
	// owner is the fleet that is creating the instance.
	owner string
	// inherited means that the mark was made for another name or project, so the instance has been copied or renamed since.
	inherited bool
}

// MarkOf reads an instance's mark.
func MarkOf(instance *api.Instance) Mark {
	fields, _ := url.ParseQuery(instance.Config[lxd.MarkKey]) // what cannot be read is no mark
	return Mark{
		Job: fields.Get("job"), Source: fields.Get("source"), Running: fields.Has("running"), owner: fields.Get("fleet"),
		image:     imageName{fields.Get("server"), fields.Get("image")},
		inherited: fields.Get("name") != instance.Name || fields.Get("project") != instance.Project,
	}
}

func (m Mark) encode(project, name string) string {
	if m.Job == "" {
		return ""
	}
	fields := url.Values{"job": {m.Job}, "project": {project}, "name": {name}}
	if m.Source != "" {
		fields.Set("source", m.Source)
	}
	if m.image.name != "" {
		fields.Set("server", m.image.server)
		fields.Set("image", m.image.name)
	}
	if m.owner != "" {
		fields.Set("fleet", m.owner)
	}
	if m.Running {
		fields.Set("running", "true")
	}
	return fields.Encode()
}

// SetMark replaces an instance's mark.
func SetMark(ctx context.Context, client *lxd.Client, name string, mark Mark) error {
	return patch(ctx, client, name, mark, nil)
}

// patch writes the mark, and with it the ephemeral flag if that is given.
func patch(ctx context.Context, client *lxd.Client, name string, mark Mark, ephemeral *bool) error {
	path := lxd.Path("instances", name)
	var now api.Instance
	if err := client.Get(ctx, path, &now); err != nil {
		return module.Refused(err)
	}
	// LXD 5.0 erases a description that is not sent along.
	body := map[string]any{"description": now.Description, "config": map[string]string{lxd.MarkKey: mark.encode(client.Project, name)}}
	if ephemeral != nil {
		body["ephemeral"] = *ephemeral
	}
	_, err := client.Write(ctx, lxd.Request{Method: http.MethodPatch, Path: path, Body: body})
	return err
}

// Lasting copies a configuration without the volatile keys and the collection's job, owner and restart marks.
func Lasting(config map[string]string) map[string]string {
	kept := lxd.WithoutVolatile(config)
	delete(kept, lxd.MarkKey)
	delete(kept, lxd.OwnerKey)
	delete(kept, lxd.RestartKey)
	return kept
}

// isComplete tells whether the server finished the marked creation, so that only the task was interrupted.
func isComplete(instance *api.Instance) bool {
	trigger := instance.Config[completionKey]
	return (trigger == "create" || trigger == "copy") && !MarkOf(instance).inherited
}

// Incomplete says why an instance's files cannot be trusted, and how to go on. It is nil for a sound instance.
func Incomplete(instance *api.Instance) error {
	var problem string
	switch mark := MarkOf(instance); {
	case mark.Job == creating && !isComplete(instance):
		problem = "its creation was cut short, so files may be missing; delete it and create it again"
	case mark.Job == deleting:
		problem = "its deletion was cut short, so files may be missing; finish that with state absent"
	case mark.Job == rebuilding && !isRebuilt(instance):
		problem = "its rebuild was cut short, so files may be missing; run the task that rebuilds it again"
	case mark.Job == Restoring:
		problem = fmt.Sprintf("restoring the snapshot %q was cut short, so its files may be a mix; restore a snapshot again", mark.Source)
	default:
		return nil
	}
	return fmt.Errorf("%s, or to keep it as it is, run `config unset %s %s` on the server", problem, instance.Name, lxd.MarkKey)
}

package object

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Listed is an object on its way into an export.
type Listed struct {
	Name string
	// Fields is the server's description.
	Fields map[string]any
	// Entry holds the options that all kinds share. Configs holds the configuration maps inside Entry: first the common one,
	// and then one for each cluster member.
	Entry   module.Data
	Configs []map[string]string
	// Stored holds the same maps as the server has them.
	Stored []map[string]string
}

// Field returns a text field of the object's description.
func (l Listed) Field(name string) string {
	text, _ := l.Fields[name].(string)
	return text
}

// List finds the objects of a kind in every project. Tidy adds the kind's own options to an object's entry and takes out
// what the server would fill in by itself. It returns false to leave the object out.
func List(ctx context.Context, client *lxd.Client, run *module.Run, kind Kind, tidy func(Listed) bool) (all []module.Found, err error) {
	holders, err := client.Holders(ctx, kind.Noun)
	if err != nil {
		return nil, err
	}
	for _, holder := range holders {
		found, err := ListIn(ctx, client, holder, run, kind, tidy)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// ListIn is List for the objects of one project.
func ListIn(ctx context.Context, client, holder *lxd.Client, run *module.Run, kind Kind, tidy func(Listed) bool) ([]module.Found, error) {
	texts, err := holder.List(ctx, lxd.Path(kind.Collection...)+"?recursion=1")
	all := make([]module.Found, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		r := &Wish{kind: kind, client: holder, run: run, Project: holder.Project}
		all[i], err = r.found(ctx, client, texts[i], tidy)
	}
	return all, err
}

func (r *Wish) found(ctx context.Context, lister *lxd.Client, text json.RawMessage, tidy func(Listed) bool) (module.Found, error) {
	object, err := r.parseRecord(text)
	if err != nil {
		return module.Found{}, err
	}
	r.Name = object.Name
	view, place := lxd.View{Name: r.Project}, lister.Place(r.client)
	found := module.Found{Ref: r.ref(view, r.Name), Name: r.Name, Qualifier: r.Project, Identity: module.Data{"name": r.Name, "project": r.Project}}
	if found.Ref.Scope == "" {
		place, found.Identity = module.Data{}, module.Data{"name": r.Name}
	}
	if parent := r.kind.Parent; parent != nil {
		found.Qualifier = strings.TrimSuffix(path.Join(r.Project, parent.Name, object.trait("location")), "/"+loneServer)
		if location := object.trait("location"); location != loneServer {
			found.Identity.Put("target", location)
		}
	}
	found.Export = func(ctx context.Context) (module.Data, error) { return r.export(ctx, object, place, tidy) }
	found.Owner, err = r.ownerOf(ctx, view, object)
	return found, err
}

func (r *Wish) export(ctx context.Context, object *record, entry module.Data, tidy func(Listed) bool) (module.Data, error) {
	if object.Managed != nil && !*object.Managed {
		return nil, nil
	} else if object.unfinished() {
		r.run.Warn(fmt.Sprintf("%s is left out, since it is half made (%s)", r, object.Status))
		return nil, nil
	}
	listed := Listed{Name: r.Name, Fields: object.fields, Entry: entry,
		Configs: []map[string]string{lxd.ExportedConfig(r.run, object.Config)}, Stored: []map[string]string{object.Config}}
	members := lxd.Devices{}
	if r.kind.MemberKeys != nil && object.clustered() {
		for _, name := range object.Locations {
			part, err := r.read(ctx, r.at(name, r.Name))
			if err != nil {
				return nil, fmt.Errorf("on member %q: %w", name, err)
			} else if part != nil {
				members[name] = lxd.ExportedConfig(r.run, ownKeys(part, object))
				listed.Configs, listed.Stored = append(listed.Configs, members[name]), append(listed.Stored, part.Config)
			}
		}
	}
	entry.Put("description", object.Description).Put("devices", lxd.ShownDevices(r.run, object.Devices))
	for name, items := range object.Lists {
		entry.Put(name, items)
	}
	if !tidy(listed) {
		return nil, nil
	}
	maps.DeleteFunc(members, func(_ string, config map[string]string) bool { return len(config) == 0 })
	return entry.Put("config", listed.Configs[0]).Put("member_config", members), nil
}

// IsBlankBuiltin tells whether this is a default profile or project with nothing to export. It first removes the server's
// standard description from the entry.
func (l Listed) IsBlankBuiltin() bool {
	if l.Name != api.ProjectDefaultName {
		return false
	}
	if words := strings.Fields(l.Field("description")); len(words) >= 3 && words[0] == "Default" && (words[1] == "LXD" || words[1] == "Incus") &&
		(len(words) == 3 || len(words) == 6 && words[3] == "for") {
		delete(l.Entry, "description")
	}
	return l.Entry["description"] == nil && l.Entry["devices"] == nil && len(l.Configs[0]) == 0
}

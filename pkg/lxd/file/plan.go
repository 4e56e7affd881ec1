package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	plan.Destructive = t.state == absent || t.hasContent()
	plan.Missing = have.unknown
	have.access.Annotate(&plan)
	want := t.attributesFor(have)
	inTheWay := func(remedy string) {
		what := strings.NewReplacer(present, "file", directory, "folder").Replace(have.kind)
		plan.Blocked = append(plan.Blocked, fmt.Errorf("it is a %s; %s", what, remedy))
	}
	switch {
	case !have.access.Open():
	case t.state == absent:
		t.planDeletion(&plan, have)
	case have.kind == link && t.wanted == nil:
		inTheWay(fmt.Sprintf("name its target, %q, or delete it first", have.target))
	case have.kind == link && have.toFolder:
		inTheWay(fmt.Sprintf("it leads to the folder %q, so add the file's name to dest, or delete the link first with state absent", have.target))
	case have.kind != absent && have.kind != link && have.kind != t.state:
		inTheWay("check dest, or delete it first with state absent")
	case t.state == directory && have.kind == absent:
		folders := append(have.lacking, t.dest)
		plan.Add("create", t.step(func(s session) error { return s.makeFolders(folders, want) }), t.changes(have, want)...)
	case t.wanted == nil && have.kind == absent:
		plan.Missing = append(plan.Missing, errors.New("the file does not exist; give content or src"))
	case t.wanted != nil && have.content.sha256 != t.wanted.sha256:
		if len(have.lacking) > 0 {
			plan.Missing = append(plan.Missing, fmt.Errorf("the folder %s does not exist; create it first with state directory", path.Dir(t.dest)))
		}
		action := "update"
		if have.kind == absent {
			action = "create"
		}
		plan.Destroy(action, t.step(func(s session) error { return t.replace(s, want) }), append(t.changes(have, want), t.contentChange(have, want))...)
	case want != have.attributes:
		plan.Add("set_attributes", t.step(func(s session) error { return s.setAttributes(t.dest, want) }), t.changes(have, want)...)
	}
	plan.Predicted = t.describe(t.state, want, cmp.Or(t.wanted, &have.content).size)
	return plan, nil
}

func (t *Wish) planDeletion(plan *module.Plan, have observation) {
	if have.entries > 0 {
		plan.Blocked = append(plan.Blocked, errors.New("the folder is not empty; delete what it holds first, as with lxd_exec"))
	} else if have.kind != absent {
		plan.Destroy("delete", t.step(func(s session) error { return s.Remove(t.dest) }), module.Changed(have.kind, absent, "state"))
	}
}

// attributesFor fills in what the task leaves out.
func (t *Wish) attributesFor(have observation) attributes {
	want := have.attributes
	if have.kind != t.state {
		if want = (attributes{mode: 0o644}); t.state == directory {
			want.mode = 0o755
		}
	}
	return attributes{*cmp.Or(t.mode, &want.mode), *cmp.Or(have.ownerID, &want.uid), *cmp.Or(have.groupID, &want.gid)}
}

func (t *Wish) changes(have observation, want attributes) []module.Change {
	changes := lxd.ValueChanges(have.kind, t.state, "state")
	if have.kind == link {
		changes = append(changes, module.Changed(have.target, nil, "target"))
	}
	before, after := have.shown(), want.shown()
	for _, key := range []string{"mode", "uid", "gid"} {
		if have.kind != t.state {
			changes = append(changes, module.Changed(nil, after[key], key))
		} else if before[key] != after[key] {
			changes = append(changes, module.Changed(before[key], after[key], key))
		}
	}
	return changes
}

// contentChange describes the new content. It is secret if the file is not readable by everybody, before or after.
func (t *Wish) contentChange(have observation, want attributes) module.Change {
	const everybody = 0o004
	change := module.Changed(nil, t.show(*t.wanted), "content")
	change.Secret = want.mode&everybody == 0 || have.inPrivateFolder
	if have.kind == present {
		change.Before, change.Secret = t.show(have.content), change.Secret || have.mode&everybody == 0
	}
	return change
}

// show gives a list of lines, which Ansible compares line by line.
func (t *Wish) show(content summary) any {
	switch {
	case content.sha256 == "":
		return fmt.Sprintf("%d bytes", content.size)
	case content.text == nil:
		return fmt.Sprintf("%d bytes, SHA-256 %s", content.size, content.sha256)
	case t.run.Reveals():
		return strings.Split(*content.text, "\n")
	}
	// Masking comes before splitting, because a private key is only recognised by its first line.
	return strings.Split(module.Redact(*content.text), "\n")
}

func (a attributes) shown() module.Data {
	return module.Data{"mode": fmt.Sprintf("%04o", a.mode), "uid": a.uid, "gid": a.gid}
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	if now := outcome.Now; !outcome.Simulated {
		return t.describe(now.kind, now.attributes, now.content.size), nil
	}
	return nil, nil
}

func (t *Wish) describe(kind string, attributes attributes, size int64) module.Data {
	data := module.Data{}
	if kind != absent {
		data = attributes.shown()
	}
	if kind == present {
		data["size"] = size
	}
	data["dest"], data["state"] = t.dest, kind
	return data
}

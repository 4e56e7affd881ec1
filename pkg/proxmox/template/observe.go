package template

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// condition is what is known of a stored file's contents.
type condition int

const (
	unverified condition = iota
	matches
	differs
	// unreadable means that the user may not have the checksum compared.
	unreadable
	// halfCopied means that the node died while it put an upload in place.
	halfCopied
)

type snapshot struct {
	node string
	// lacking is set if the node has no such storage.
	lacking []error
	// file is nil if the file is missing. staged is nil unless a replacement was cut short.
	file, staged *proxmox.File
	condition    condition
	// size is the size of src, and unsendable says why src cannot be read.
	size       int64
	unsendable error
	// appliance is the node's entry for a template of that name, if it was needed and there is one.
	appliance *appliance
	sharing   proxmox.Sharing
	denials   []error
}

type appliance struct {
	Template, Location string
	SHA512             string `json:"sha512sum"`
}

func (w *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if err := w.observeSite(ctx, &have); err != nil || have.lacking != nil {
		return have, err
	}
	if w.src != "" && !w.Absent() {
		have.size, have.unsendable = sizeOf(w.src)
	}
	if err := w.observeFile(ctx, &have); err != nil || w.placed {
		return have, err
	}
	if w.content == "iso" {
		have.sharing, err = w.client.Sharing(ctx, proxmox.Place{Node: have.node}, w.doomed(have)...)
	}
	if err == nil && !w.Absent() {
		err = w.observeContents(ctx, &have)
	}
	if err != nil {
		return have, err
	}
	return have, w.observeDenials(ctx, &have)
}

// doomed lists the files that go for good. Somebody may have made do with the first copy of a replacement that failed.
func (w *Wish) doomed(have snapshot) (volumes []string) {
	if w.Absent() && have.file != nil {
		volumes = append(volumes, have.file.VolID)
	}
	if have.staged != nil {
		volumes = append(volumes, have.staged.VolID)
	}
	return volumes
}

func sizeOf(name string) (int64, error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, fmt.Errorf("src: %w; the file must be on the host that runs the module", err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return 0, fmt.Errorf("src: %s is empty, or no regular file; check the path", name)
	}
	return info.Size(), nil
}

// observeSite takes the first node that has the storage, if the task names none and the choice does not matter.
func (w *Wish) observeSite(ctx context.Context, have *snapshot) error {
	nodes, err := w.client.Nodes(ctx)
	if err != nil {
		return err
	}
	candidates := nodes.Up()
	if w.node != "" {
		if err := nodes.Usable(w.node); err != nil {
			return err
		}
		candidates = []string{w.node}
	}
	for _, have.node = range candidates {
		storages, err := w.client.StoragesFor(ctx, have.node, w.content)
		if err != nil {
			return err
		} else if have.lacking = storages.Lacking(w.storage); have.lacking != nil {
			continue
		} else if w.node == "" && len(nodes) > 1 && storages.IsLocal(w.storage) {
			return fmt.Errorf("the storage '%s' is not shared, so each node has its own files; give node", w.storage)
		}
		break
	}
	return nil
}

func (w *Wish) observeFile(ctx context.Context, have *snapshot) error {
	files, err := w.client.Files(ctx, have.node, w.storage, w.content)
	// A file that was put there by other means may have the name as it is typed. The task's own copy comes first.
	have.file = cmp.Or(proxmox.FindFile(files, w.volume()), proxmox.FindFile(files, w.folder()+w.name))
	have.staged = proxmox.FindFile(files, w.folder()+w.stagedName())
	return err
}

func (w *Wish) observeContents(ctx context.Context, have *snapshot) (err error) {
	if w.src+w.url == "" && w.content == "vztmpl" && (have.file == nil || w.force) {
		var list []*appliance
		if err := w.client.Get(ctx, proxmox.NodePath(have.node, "/aplinfo"), &list); err != nil {
			return err
		} else if at := slices.IndexFunc(list, func(a *appliance) bool { return a != nil && a.Template == w.name }); at >= 0 {
			have.appliance = list[at]
		}
	}
	if have.file != nil && have.file.Size < have.size {
		if err := w.observeLastUpload(module.Live(ctx), have); err != nil {
			return err
		}
	}
	if algorithm, sum := w.expected(*have); have.file != nil && sum != "" && have.condition != halfCopied {
		if w.verified[*have.file] == unverified {
			w.verified[*have.file], err = w.verify(module.Live(ctx), have.node, path.Base(have.file.VolID), algorithm, sum)
		}
		have.condition = w.verified[*have.file]
	}
	return err
}

// expected is the checksum that the file is to have, if any is known.
func (w *Wish) expected(have snapshot) (algorithm, sum string) {
	if w.checksum == "" && have.appliance != nil && have.appliance.SHA512 != "" {
		return "sha512", have.appliance.SHA512
	}
	return w.algorithm, w.checksum
}

// observeLastUpload finds out whether a short file is from an upload that is still running or has died, or is just a
// different file. The node copies an upload to its final place, so the file has its name before it is complete.
func (w *Wish) observeLastUpload(ctx context.Context, have *snapshot) error {
	tasks, err := w.client.Tasks(ctx, "localhost", "source=all&typefilter=imgcopy&limit=20")
	isForFile := func(line string) bool {
		return strings.HasPrefix(line, "target file: ") && path.Base(line) == path.Base(have.file.VolID)
	}
	for _, task := range tasks {
		log := w.client.Log(ctx, task.UPID)
		if !slices.ContainsFunc(log, isForFile) || !slices.Contains(log, "target node: "+have.node) {
			continue
		}
		failure := w.client.Await(ctx, task.UPID, w.client.Limits.Copy)
		if failure != nil && !proxmox.TaskFailed(failure) {
			return failure
		}
		// A task that ends with an error of its own removes its file.
		if proxmox.TaskDied.In(failure) && slices.Contains(log, fmt.Sprint("file size is: ", have.size)) {
			have.condition = halfCopied
		}
		return w.observeFile(ctx, have)
	}
	return err
}

// verify has the node compare a stored file with a checksum. It asks for a download, which only verifies a file that already
// exists. The URL is empty, so that nothing can be written.
func (w *Wish) verify(ctx context.Context, node, name, algorithm, sum string) (condition, error) {
	if name != proxmox.StoredName(name) {
		return unreadable, nil
	}
	switch err := w.download(ctx, node, name, proxmox.Params{"url": "http://", "checksum-algorithm": algorithm, "checksum": sum}); {
	case err == nil:
		return matches, nil
	case proxmox.WrongChecksum.In(err):
		return differs, nil
	case proxmox.Denied.In(err):
		return unreadable, nil
	default:
		return unverified, fmt.Errorf("compare the checksum: %w", err)
	}
}

func (w *Wish) observeDenials(ctx context.Context, have *snapshot) (err error) {
	plan, _ := w.Plan(*have)
	var privileges []string
	for _, step := range plan.Steps {
		if step.Action == "upload" || step.Action == "download" || step.Action == "replace" {
			privileges = append(privileges, "Datastore.AllocateTemplate")
		}
		if step.Action != "upload" && step.Action != "download" {
			privileges = append(privileges, "Datastore.Allocate")
		}
	}
	if len(privileges) > 0 {
		have.denials, err = w.client.Denials(ctx, "/storage/"+w.storage, "this", slices.Compact(privileges)...)
	}
	return err
}

// Package template manages the files from which guests are made: container templates, ISOs and disk images.
package template

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Wish is what a task wants of one file on a storage.
type Wish struct {
	// Timeout is the option timeout.
	Timeout int

	node, storage, content, name, state string
	src, url, checksum, algorithm       string
	force                               bool

	client *proxmox.Client
	run    *module.Run
	// placed means that this task has put the file there, and so need not look into it again.
	placed bool
	// verified remembers what the server said of a file's checksum, since that takes as long as reading the file.
	verified map[proxmox.File]condition
}

func (w *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "node", Into: &w.node, Doc: "The node whose storage has the file. It may be left out for a shared storage, or a cluster of one node."},
			{Name: "storage", Into: &w.storage, Default: "local", Selects: proxmox.BlankRemedy, Doc: "A storage that takes files of O(content_type)."},
			{Name: "content_type", Into: &w.content, Default: "vztmpl", Choices: []any{"vztmpl", "iso", "import"},
				Doc: "V(vztmpl) is a container template, and V(import) a disk image or an OVA for C(import-from)."},
			{Name: "template", Into: &w.name, Selects: proxmox.BlankRemedy,
				Doc: "The file's name on the storage, by default the last part of O(src) or O(url). The server writes C(_) for each character but letters, digits and C(.-).\n\n" +
					"Without a file or a URL, a missing container template is downloaded from the node's list of appliances."},
			{Name: "src", Into: &w.src, Type: argspec.Path, Doc: "A file to upload, on the host that runs the module. It is streamed, whatever its size."},
			{Name: "url", Into: &w.url, Doc: "An HTTP or HTTPS address from which the node downloads the file."},
			{Name: "checksum", Into: &w.checksum,
				Doc: "The file's checksum in hexadecimal. The node verifies a new file against it, and on every run also the file that is " +
					"already stored."},
			{Name: "checksum_algorithm", Into: &w.algorithm, Choices: []any{"md5", "sha1", "sha224", "sha256", "sha384", "sha512"}, Doc: "The kind of O(checksum)."},
			{Name: "force", Into: &w.force, Default: false,
				Doc: "Replaces an existing file on every run. If the task has O(checksum), a file that matches it is kept. " +
					"The old file stays until the new one is whole.\n\n" +
					"With V(absent), also removes an ISO that is in a VM's drive."},
			{Name: "state", Into: &w.state, Default: "present", Choices: []any{"present", "absent"}, Doc: "V(absent) removes the file."},
			{Name: "timeout", Into: &w.Timeout, Default: proxmox.DefaultTimeout, Doc: "Seconds to wait for each of the node's tasks. " +
				"With the default, each may take an hour. Any other value above 0 is taken as it is. Sending the file does not count."},
		},
		RequiredTogether:  [][]string{{"checksum", "checksum_algorithm"}},
		MutuallyExclusive: [][]string{{"src", "url"}},
	}
}

func (w *Wish) Check(run *module.Run) error {
	for _, word := range []*string{&w.node, &w.storage, &w.name, &w.url} {
		*word = strings.TrimSpace(*word)
	}
	w.run, w.verified = run, map[proxmox.File]condition{}
	address, err := url.Parse(w.url)
	switch {
	case w.url != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("url is no HTTP or HTTPS address; write it as https://example.org/debian.qcow2, or upload the file with src")
	case w.name != "":
	case w.src != "":
		w.name = filepath.Base(w.src)
	case w.url != "":
		w.name = path.Base(address.EscapedPath())
	default:
		return errors.New("the task names no file; give template, src or url")
	}
	w.name = strings.TrimPrefix(w.name, w.folder())
	if err := w.checkOptions(); err != nil {
		return fmt.Errorf("%s: %w", w, err)
	}
	return nil
}

func (w *Wish) checkOptions() error {
	if strings.ContainsAny(w.name, `/\`) {
		return errors.New("template must be a file's name alone; give the storage as storage, and the folder as content_type")
	} else if w.Timeout < 0 {
		return errors.New("timeout must be 0 or more")
	} else if w.algorithm == "" {
		return nil
	}
	// A line of a checksum file has the file's name after the sum.
	sum, _, _ := strings.Cut(strings.Join(strings.Fields(w.checksum), " "), " ")
	w.checksum = strings.TrimPrefix(strings.ToLower(sum), w.algorithm+":")
	digits := map[string]int{"md5": 32, "sha1": 40, "sha224": 56, "sha256": 64, "sha384": 96, "sha512": 128}[w.algorithm]
	if _, err := hex.DecodeString(w.checksum); err != nil || len(w.checksum) != digits {
		return fmt.Errorf("checksum is not one of %s, which has %d hexadecimal digits; check it and checksum_algorithm", w.algorithm, digits)
	}
	return nil
}

// checkEnding refuses a name under which the server would not take a file, before that is sent.
func (w *Wish) checkEnding() error {
	endings := map[string]string{"iso": ".iso .img", "vztmpl": ".tar .tar.gz .tar.xz .tar.zst .tar.bz2", "import": ".qcow2 .raw .vmdk .ova"}[w.content]
	name := w.name
	if w.content != "import" {
		name = strings.ToLower(name)
	}
	if slices.ContainsFunc(strings.Fields(endings), func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return nil
	}
	return fmt.Errorf("a file of content_type %s must end in one of %s; correct content_type, or give template a name that fits the file's format", w.content, endings)
}

func (w *Wish) On(client *proxmox.Client) module.Job {
	w.client = client.WithTimeout(w.Timeout)
	return module.NewJob(w.run, w)
}

func (w *Wish) folder() string { return w.storage + ":" + w.content + "/" }

// volume is the id that the file gets if the task puts it there. Only an appliance keeps its name as it is.
func (w *Wish) volume() string {
	if w.src+w.url == "" {
		return w.folder() + w.name
	}
	return w.folder() + proxmox.StoredName(w.name)
}

// stagedName is that of a new file while the old one is still there.
func (w *Wish) stagedName() string { return stagedPrefix + proxmox.StoredName(w.name) }

const stagedPrefix = "brisk-new-"

func (w *Wish) String() string { return "file " + w.folder() + w.name }

func (w *Wish) Locks() []string {
	return w.client.LocksOn("file", w.folder()+proxmox.StoredName(w.name))
}

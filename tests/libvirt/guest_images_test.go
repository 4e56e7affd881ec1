package libvirt_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// guestImage makes an empty qcow2 image that the daemon has not heard of.
func (p pool) guestImage(name string) string {
	run(p.t, "qemu-img", "create", "-q", "-f", "qcow2", p.path(name), "1M")
	return p.path(name)
}

// writeAsGuest plants bytes at the start of the disk that a qcow2 image stands for.
func (s site) writeAsGuest(path string) faults.Planted {
	bytes := faults.KnownBytes()
	source := write(s.t, filepath.Join(s.t.TempDir(), "bytes"), []byte(bytes))
	run(s.t, "qemu-io", "-f", "qcow2", "-c", fmt.Sprint("write -s ", source, " 0 ", len(bytes)), path)
	return faults.Planted{path: {Bytes: bytes, Read: func() string { return s.readAsGuest(path, len(bytes)) }}}
}

func (s site) readAsGuest(path string, length int) string {
	raw := filepath.Join(s.t.TempDir(), "raw")
	if out, err := exec.Command(lab.Program("qemu-img"), "convert", "-U", "-O", "raw", path, raw).CombinedOutput(); err != nil {
		return string(out)
	}
	return string(read(s.t, raw)[:length])
}

// wholeFile counts a file's present content as planted.
func (s site) wholeFile(path string) faults.Planted {
	content := func() string { return s.Namespace.Run(s.t, "/bin/sh", "-c", `sha256sum <"$0" || true`, path) }
	s.Namespace.Run(s.t, "test", "-s", path)
	return faults.Planted{path: {Bytes: content(), Read: content}}
}

// topImage is the file that the guest's first disk will have at its next start.
func (g guest) topImage() string {
	return regexp.MustCompile(`<source file='([^']*)'`).FindStringSubmatch(g.stored())[1]
}

// plantInDisk writes to a stopped guest's first disk, and reads from whichever image its definition gives by then.
func (g guest) plantInDisk() faults.Planted {
	top := g.topImage()
	bytes := g.writeAsGuest(top)[top].Bytes
	return faults.Planted{"the guest's disk": {Bytes: bytes, Read: func() string { return g.readAsGuest(g.topImage(), len(bytes)) }}}
}

func (g guest) snapshot(name string, flags ...string) guest {
	g.Virsh(g.t, append([]string{"snapshot-create-as", g.name, name, "--disk-only"}, flags...)...)
	return g
}

// titled is the XML with an edit that has nothing to do with its devices.
func titled(xml string) string {
	return strings.Replace(xml, "<memory", "<title>edited</title><memory", 1)
}

package lab

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed guest/init.sh
var guestInit []byte

// GuestCmdline is the kernel command line for GuestImage. With " ignore_shutdown=1" added,
// the guest ignores the power button. The rest spares an emulated processor needless work.
const GuestCmdline = "quiet hostname=guest mitigations=off cryptomgr.notests no_timer_check lpj=4000000 tsc=reliable " +
	"init_on_alloc=0 audit=0 lsm=capability ipv6.disable=1 initcall_blacklist=tracer_init_tracefs,ftrace_check_for_weak_functions,trace_eval_init"

// GuestImage returns a kernel and an initramfs for an x86_64 guest with 160 MiB and ACPI. The guest asks for a DHCP lease on
// every virtio NIC. If a virtio disk or a SCSI CD holds a cloud-init seed, it sends the seed's local-hostname. It supports
// the memory balloon, and reports its addresses on the agent's channel.
func GuestImage(t T) (kernel, initramfs string) {
	t.Helper()
	kernels, _ := filepath.Glob(filepath.Join(Tools(), "kernel", "boot", "vmlinuz-*"))
	Need(t, len(kernels) > 0, "a kernel for the libvirt guests")
	Need(t, isStatic(Program("busybox")) && Program("cpio") != "", "a static busybox and cpio")
	initramfs, err := guestInitramfs()
	check(t, err)
	return kernels[0], initramfs
}

// GuestXML defines a guest that boots GuestImage. Devices is XML, such as GuestNIC's.
func GuestXML(t T, name, devices string) string {
	t.Helper()
	kernel, initramfs := GuestImage(t)
	return fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory unit='MiB'>160</memory>
  <os><type arch='x86_64'>hvm</type><kernel>%s</kernel><initrd>%s</initrd><cmdline>%s</cmdline></os>
  <features><acpi/></features>
  <devices>%s</devices>
</domain>`, name, kernel, initramfs, GuestCmdline, devices)
}

// GuestBootXML returns the XML to add to a spec so that it boots GuestImage. Like all the lab's guests, it is emulated.
func GuestBootXML(t T) string {
	t.Helper()
	kernel, initramfs := GuestImage(t)
	return fmt.Sprintf("<domain type='qemu'><os><kernel>%s</kernel><initrd>%s</initrd><cmdline>%s</cmdline></os></domain>", kernel, initramfs, GuestCmdline)
}

// CloudInitGuestXML is GuestXML for a guest that runs Debian's cloud-init before it asks for a lease.
// It then writes the file /report, which the seed must have filled with base64, to its serial port.
func CloudInitGuestXML(t T, name, devices string) string {
	t.Helper()
	base, root := filepath.Join(Tools(), "cloud-init-root.img"), filepath.Join(SharedDir(t, "root"), "root.qcow2")
	Need(t, exists(base), "the guest disk with cloud-init")
	output(t, exec.Command(Program("qemu-img"), "create", "-f", "qcow2", "-F", "raw", "-b", base, root))
	disk := "<disk type='file'><driver type='qcow2' cache='unsafe'/><source file='" + root + "'/><target dev='vda'/></disk>"
	return strings.NewReplacer(">160<", ">512<", "</cmdline>", " cloud_init_root=/dev/vda</cmdline>").Replace(GuestXML(t, name, disk+devices))
}

// CloudInitReport finds that report in what the serial port has received.
func CloudInitReport(t T, console []byte) string {
	t.Helper()
	match := regexp.MustCompile(`report: (\S+)`).FindSubmatch(console)
	if match == nil {
		t.Fatalf("lab: the guest made no report:\n%s", console)
	}
	report, err := base64.StdEncoding.DecodeString(string(match[1]))
	check(t, err)
	return string(report)
}

// IdleGuestXML defines a guest with nothing to boot. It starts at once and, paused or not, costs next to nothing.
func IdleGuestXML(name, devices string) string {
	return fmt.Sprintf(`<domain type='qemu'><name>%s</name><memory unit='MiB'>16</memory>
  <os><type arch='x86_64'>hvm</type></os>
  <devices>%s</devices>
</domain>`, name, devices)
}

// GuestNIC is an interface on a network.
func GuestNIC(network string) string {
	return "<interface type='network'><source network='" + network + "'/><model type='virtio'/><rom enabled='no'/></interface>"
}

// AwaitLease returns the IPv4 address of a guest once it has one.
func (l *Libvirtd) AwaitLease(t T, guest string) (address string) {
	t.Helper()
	l.daemon.Await(t, func() error {
		// virsh costs processor time that the guest needs.
		time.Sleep(250 * time.Millisecond)
		if address = regexp.MustCompile(`\d+(\.\d+){3}`).FindString(l.Virsh(t, "domifaddr", guest)); address == "" {
			return errors.New("the guest " + guest + " has no lease")
		}
		return nil
	})
	return address
}

// guestModules are in the order of loading. A kernel may have any of them built in.
const guestModules = "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci " +
	"failover net_failover virtio_net virtio_blk virtio_balloon virtio_console scsi_common scsi_mod virtio_scsi cdrom sr_mod isofs button evdev"

var guestInitramfs = sync.OnceValues(func() (string, error) {
	base, err := baseDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(base, "initramfs")
	busybox, err := os.ReadFile(Program("busybox"))
	errs := []error{err}
	for _, dir := range strings.Fields("bin dev mnt modules proc sys") {
		errs = append(errs, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	for name, content := range map[string][]byte{"init": guestInit, "bin/busybox": busybox, "bin/dhcp-event": busyboxDHCPEvent} {
		errs = append(errs, os.WriteFile(filepath.Join(root, name), content, 0o755))
	}
	if err := errors.Join(append(errs, copyGuestModules(filepath.Join(root, "modules")))...); err != nil {
		return "", err
	}
	pack := exec.Command("/bin/sh", "-ec", `find . | cpio --quiet -o -H newc >"$0"`, root+".cpio")
	pack.Dir = root
	if said, err := pack.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cpio: %w: %s", err, bytes.TrimSpace(said))
	}
	return root + ".cpio", nil
})

func copyGuestModules(into string) error {
	return filepath.WalkDir(filepath.Join(Tools(), "kernel"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, compression, isModule := strings.Cut(entry.Name(), ".ko")
		position := slices.Index(strings.Fields(guestModules), name)
		if !isModule || position < 0 {
			return nil
		}
		content, err := os.ReadFile(path)
		if compression == ".xz" {
			content, err = exec.Command("xz", "-dc", path).Output()
		}
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(into, fmt.Sprintf("%02d-%s.ko", position, name)), content, 0o644)
	})
}

// GuestExampleVars returns the variables with which examples/libvirt/guest.yml boots GuestImage.
func (l *Libvirtd) GuestExampleVars(t T) map[string]any {
	t.Helper()
	image := filepath.Join(l.Namespace.Dir, "blank.qcow2")
	output(t, exec.Command(Program("qemu-img"), "create", "-f", "qcow2", image, "16M"))
	return map[string]any{
		"image": image, "pool_dir": filepath.Join(l.Namespace.Dir, "sandbox"), "memory": "160MiB", "extra_xml": GuestBootXML(t),
	}
}

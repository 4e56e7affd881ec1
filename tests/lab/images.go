package lab

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var (
	//go:embed busybox/init.sh
	busyboxInit []byte
	//go:embed busybox/dhcp-event.sh
	busyboxDHCPEvent []byte
)

// BusyboxImage returns the path of a container image that asks for an address on every NIC, also one
// added later, and shuts down at once, unless the file /ignore-shutdown exists.
func BusyboxImage(t T) string {
	t.Helper()
	Need(t, isStatic(Program("busybox")), "a static busybox")
	tarball, err := busyboxImage()
	check(t, err)
	return tarball
}

func (s *Server) importBusybox(t T) {
	t.Helper()
	s.importImage(t, BusyboxImage(t), "busybox")
}

// importImage uses the API, because the command-line client's import can hang on a busy LXD 5.0.
func (s *Server) importImage(t T, tarball, alias string) {
	t.Helper()
	file, err := os.Open(tarball) // sending closes it
	check(t, err)
	var operation struct{ Metadata struct{ Fingerprint string } }
	s.Query(t, "POST", "/1.0/images", file, &operation)
	s.Query(t, "POST", "/1.0/images/aliases", object{"name": alias, "target": operation.Metadata.Fingerprint}, nil)
}

// ImportCloudInit adds the image "cloud-init": Debian with systemd and cloud-init.
func (s *Server) ImportCloudInit(t T) {
	t.Helper()
	Need(t, exists(cloudInitRootfs()), "the container image with cloud-init")
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasCloudInit {
		tarball, err := cloudInitImage()
		check(t, err)
		s.importImage(t, tarball, "cloud-init")
		s.hasCloudInit = true
	}
}

func isStatic(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return file.Section(".interp") == nil
}

var busyboxImage = sync.OnceValues(func() (string, error) {
	return writeImage("busybox", "", func(image *tar.Writer) error {
		binary, readErr := os.ReadFile(Program("busybox"))
		applets, listErr := exec.Command(Program("busybox"), "--list").Output()
		errs := []error{readErr, listErr}
		for _, dir := range strings.Fields(". bin dev etc mnt proc root run sbin sys tmp var") {
			header := &tar.Header{Typeflag: tar.TypeDir, Name: path.Join("rootfs", dir) + "/", Mode: 0o755}
			if dir == "tmp" {
				header.Mode = 0o1777
			}
			errs = append(errs, image.WriteHeader(header))
		}
		for _, applet := range strings.Fields(string(applets)) {
			if applet != "busybox" {
				errs = append(errs, image.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "rootfs/bin/" + applet, Linkname: "busybox"}))
			}
		}
		return errors.Join(append(errs,
			addFile(image, "rootfs/bin/busybox", 0o755, binary),
			addFile(image, "rootfs/sbin/init", 0o755, busyboxInit),
			addFile(image, "rootfs/sbin/dhcp-event", 0o755, busyboxDHCPEvent),
			addFile(image, "rootfs/etc/passwd", 0o644, []byte("root:x:0:0:root:/root:/bin/sh\n")),
			addFile(image, "rootfs/etc/group", 0o644, []byte("root:x:0:\n")),
		)...)
	})
})

func cloudInitRootfs() string { return filepath.Join(Tools(), "cloud-init-rootfs.tar") }

// seedTemplates hand over the user data as the public images do. This cloud-init does not know Incus's socket.
const seedTemplates = `templates:
  /var/lib/cloud/seed/nocloud-net/meta-data: {when: [create, copy], template: meta-data.tpl}
  /var/lib/cloud/seed/nocloud-net/user-data: {when: [create, copy], template: user-data.tpl}
`

var cloudInitImage = sync.OnceValues(func() (string, error) {
	return writeImage("cloud-init", seedTemplates, func(image *tar.Writer) error {
		file, err := os.Open(cloudInitRootfs())
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		for rootfs := tar.NewReader(file); ; {
			header, err := rootfs.Next()
			if errors.Is(err, io.EOF) {
				return errors.Join(
					// If no locale is set, cloud-init picks one that it then fails to generate.
					addFile(image, "rootfs/etc/default/locale", 0o644, []byte("LANG=C.UTF-8\n")),
					addFile(image, "rootfs/etc/cloud/cloud.cfg.d/99-lab.cfg", 0o644, []byte("datasource_list: [NoCloud, None]\n")),
					addFile(image, "templates/meta-data.tpl", 0o644, []byte("instance-id: {{ instance.name }}\n")),
					addFile(image, "templates/user-data.tpl", 0o644, []byte(`{{ config_get("user.user-data", "#cloud-config") }}`)),
				)
			} else if err != nil {
				return err
			}
			if isBallast(path.Clean(header.Name)) {
				continue
			}
			header.Name, header.Format = path.Join("rootfs", header.Name), tar.FormatUnknown
			if header.Typeflag == tar.TypeLink {
				header.Linkname = path.Join("rootfs", header.Linkname)
			}
			if err := image.WriteHeader(header); err != nil {
				return err
			}
			if _, err := io.CopyN(image, rootfs, header.Size); err != nil {
				return err
			}
		}
	})
})

// isBallast tells whether a container can boot without a file. Leaving those out makes every creation faster.
func isBallast(name string) bool {
	ballast := []string{
		"dev/", "usr/share/doc/", "usr/share/man/", "usr/share/info/", "usr/share/locale/", "usr/share/zoneinfo/right/",
		"usr/share/zoneinfo/posix/", "usr/share/bash-completion/", "var/cache/apt/", "var/lib/apt/lists/",
	}
	return slices.ContainsFunc(ballast, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// writeImage writes an uncompressed image. It leaves out the current time, so the fingerprint is the same in every run.
func writeImage(name, moreMetadata string, addRootfs func(*tar.Writer) error) (string, error) {
	dir, err := baseDir()
	if err != nil {
		return "", err
	}
	var machine unix.Utsname
	if err := unix.Uname(&machine); err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, name+".tar"))
	if err != nil {
		return "", err
	}
	metadata := fmt.Appendf(nil, "architecture: %s\ncreation_date: 1700000000\nproperties:\n  os: %[2]s\n  description: %[2]s test image\n",
		bytes.TrimRight(machine.Machine[:], "\x00"), name)
	image := tar.NewWriter(file)
	return file.Name(), errors.Join(addFile(image, "metadata.yaml", 0o644, append(metadata, moreMetadata...)), addRootfs(image), image.Close(), file.Close())
}

func addFile(image *tar.Writer, name string, mode int64, content []byte) error {
	if err := image.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := image.Write(content)
	return err
}

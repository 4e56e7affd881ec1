package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const mainPackage = "./modules/cmd/brisk-virt"

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "-" + p.arch }

// parsePlatforms reads a list such as "linux/amd64, linux-arm64".
func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for _, word := range strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " ")) {
		parts := strings.Split(strings.ReplaceAll(word, "-", "/"), "/")
		if len(parts) != 2 || slices.Contains(parts, "") {
			return nil, fmt.Errorf("PLATFORMS: %q is not OS/ARCH; `go tool dist list` shows the choices", word)
		}
		if p := (platform{parts[0], parts[1]}); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	if len(platforms) == 0 {
		return nil, errors.New("PLATFORMS names no platform; give a list such as linux/amd64,linux/arm64")
	}
	return platforms, nil
}

// goTool runs the go command with every setting fixed that would change the binary.
func (p platform) goTool(root string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch, "CGO_ENABLED=0", "GOWORK=off",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-trimpath -buildvcs=false")
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s for %s: %w", args[0], p, err)
	}
	return output, nil
}

// packer compresses a binary into what the tool of its name unpacks on the target.
type packer struct {
	tool, suffix string
	pack         func(plain []byte) ([]byte, error)
}

var (
	gzipPacker = packer{"gzip", ".gz", gzipBytes}
	xzPacker   = packer{"xz", ".xz", xzBytes}
)

func gzipBytes(plain []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // only a bad level fails
	_, err := writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

func xzBytes(plain []byte) ([]byte, error) {
	// One thread gives the same bytes on every machine, and BusyBox can verify CRC32.
	cmd := exec.Command("xz", "-6", "--threads=1", "--check=crc32")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(plain), os.Stderr
	cmd.Env = append(os.Environ(), "XZ_OPT=", "XZ_DEFAULTS=")
	packed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("a release needs the xz program (xz-utils on Debian): %w", err)
	}
	return packed, nil
}

// binary is an entry of binaries/index.json, which the action plugin reads.
type binary struct {
	Path   string `json:"path"`
	Packer string `json:"packer"`
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`

	packed []byte
}

// compile works under build/, where Go skips an unchanged link and we skip an unchanged compression.
func compile(root string, p platform, packer packer) (binary, error) {
	dir := filepath.Join(root, "build", "collection", p.String())
	lock, err := lockFolder(dir)
	if err != nil {
		return binary{}, err
	}
	defer func() { _ = lock.Close() }()

	program := filepath.Join(dir, "brisk-virt")
	// The test beside the gcflags file explains why the compiler needs these flags.
	flags, err := os.ReadFile(filepath.Join(root, mainPackage, "gcflags"))
	if err != nil {
		return binary{}, err
	}
	if _, err := p.goTool(root, "build", "-gcflags="+strings.TrimSpace(string(flags)), "-ldflags=-s -w", "-o", program, mainPackage); err != nil {
		return binary{}, err
	}
	plain, err := os.ReadFile(program)
	if err != nil {
		return binary{}, err
	}
	b := binary{Path: "binaries/" + p.String() + "/brisk-virt" + packer.suffix, Packer: packer.tool, SHA256: checksum(plain), Size: len(plain)}
	kept := filepath.Join(dir, b.SHA256+packer.suffix)
	if b.packed, err = os.ReadFile(kept); err == nil {
		return b, nil
	}
	if b.packed, err = packer.pack(plain); err != nil {
		return binary{}, err
	}
	outdated, _ := filepath.Glob(filepath.Join(dir, "*"+packer.suffix))
	for _, path := range outdated {
		_ = os.Remove(path)
	}
	return b, writeFile(kept, b.packed)
}

// lockFolder keeps other builds out of dir until the returned file is closed.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), folder.Close())
	}
	return folder, nil
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

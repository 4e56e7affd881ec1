package volume

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

type uploadFile struct {
	size uint64
	// capacity is the size of the disk inside a qcow2 image.
	capacity uint64
	// format is the one that libvirt will find. oddity describes a raw file that is evidently no disk.
	format, oddity string
	err            error
}

func inspect(name string) uploadFile {
	info, err := os.Stat(name)
	if err != nil {
		return uploadFile{err: err}
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return uploadFile{err: fmt.Errorf("%s is empty, or not a regular file", name)}
	}
	file, err := os.Open(name) //nolint:gosec // the task names it
	if err != nil {
		return uploadFile{err: err}
	}
	defer func() { _ = file.Close() }()
	return inspectOpen(file, name)
}

func inspectOpen(file *os.File, name string) uploadFile {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return uploadFile{err: cmp.Or(err, fmt.Errorf("%s is empty", name))}
	}
	start, err := io.ReadAll(io.NewSectionReader(file, 0, 1024))
	formats := map[string]string{"QFI\xfb": "qcow2", "KDMV": "vmdk", "QED\x00": "qed", "conectix": "vpc", "<<< ": "vdi"}
	found := uploadFile{size: uint64(info.Size()), format: cmp.Or(byPrefix(start, formats), "raw"), err: err} //nolint:gosec // never negative
	if found.format == "raw" {
		found.oddity = oddity(start)
	} else if found.format == "qcow2" && isCutOff(file, found.size, start) {
		found.err = fmt.Errorf("%s is a qcow2 image whose end is missing; download it again", name)
	} else if found.format == "qcow2" {
		const capacityAt = 24
		found.capacity = binary.BigEndian.Uint64(start[capacityAt:])
	}
	return found
}

func byPrefix(start []byte, meanings map[string]string) string {
	for prefix, meaning := range meanings {
		if bytes.HasPrefix(start, []byte(prefix)) {
			return meaning
		}
	}
	return ""
}

func oddity(start []byte) string {
	const tarMagicAt = 257
	packers := map[string]string{
		"\x1f\x8b\x08": "gzip", "\xfd7zXZ\x00": "xz", "BZh": "bzip2", "\x28\xb5\x2f\xfd": "zstd", "\x04\x22\x4d\x18": "lz4",
		"PK\x03\x04": "zip", "7z\xbc\xaf\x27\x1c": "7-Zip",
	}
	text := bytes.ToLower(bytes.TrimLeft(start, "\ufeff \t\r\n"))
	mentions := func(tag string) bool { return bytes.HasPrefix(text, []byte("<")) && bytes.Contains(text, []byte(tag)) }
	switch packer := byPrefix(start, packers); {
	case packer != "":
		return "is compressed with " + packer + "; unpack it first"
	case bytes.HasPrefix(start[min(tarMagicAt, len(start)):], []byte("ustar")):
		return "is a tar archive; unpack it first"
	case bytes.HasPrefix(start, []byte("vhdxfile")):
		return "is a VHDX image, which libvirt takes for raw; convert it first"
	case mentions("<html") || mentions("<!doctype html"):
		return "is an HTML page, as from a failed download; download the image again"
	case mentions("<error>") || isErrorText(text):
		return "is a server's error message, as from a failed download; download the image again"
	}
	return ""
}

// isErrorText detects a web server's short error in plain text or JSON. Other text, such as an Ignition config, is valid
// content.
func isErrorText(text []byte) bool {
	const longest = 200
	return len(text) <= longest && slices.ContainsFunc([]string{"not found", "forbidden", "unauthorized", "denied", "bad gateway", "unavailable"},
		func(phrase string) bool { return bytes.Contains(text, []byte(phrase)) })
}

// isCutOff tells whether a qcow2 image's tables point to a cluster that starts beyond its end.
func isCutOff(file io.ReaderAt, size uint64, header []byte) bool {
	const (
		clusterBitsAt, topSizeAt, topOffsetAt, featuresAt, headerSize = 20, 36, 40, 72, 104
		offsetMask, compressed, externalData, extendedEntries         = 0x00ff_ffff_ffff_fe00, 1 << 62, 1 << 2, 1 << 4
	)
	if len(header) < headerSize {
		return true
	}
	order, bits, stride := binary.BigEndian, binary.BigEndian.Uint32(header[clusterBitsAt:]), 8
	var features uint64
	if order.Uint32(header[4:]) >= 3 {
		features = order.Uint64(header[featuresAt:])
	}
	if order.Uint32(header[4:]) < 2 || bits < 9 || bits > 21 || features&externalData != 0 {
		return false
	} else if features&extendedEntries != 0 {
		stride = 16
	}
	table := func(offset, length uint64) ([]byte, bool) {
		if offset > size || length > size-offset {
			return nil, false
		}
		entries := make([]byte, length)
		_, err := file.ReadAt(entries, int64(offset)) //nolint:gosec // within the file
		return entries, err == nil || errors.Is(err, io.EOF)
	}
	top, whole := table(order.Uint64(header[topOffsetAt:]), 8*uint64(order.Uint32(header[topSizeAt:])))
	for ; whole && len(top) > 0; top = top[8:] {
		var entries []byte
		if offset := order.Uint64(top) & offsetMask; offset != 0 {
			entries, whole = table(offset, 1<<bits)
		}
		for ; whole && len(entries) > 0; entries = entries[stride:] {
			entry, mask := order.Uint64(entries), uint64(offsetMask)
			if entry&compressed != 0 {
				mask = 1<<(70-bits) - 1
			}
			whole = entry&mask < size
		}
	}
	return !whole
}

// formatByName returns the image format that a file's name promises, or "".
func formatByName(name string) string {
	return map[string]string{".qcow2": "qcow2", ".qed": "qed", ".vdi": "vdi", ".vmdk": "vmdk"}[strings.ToLower(path.Ext(name))]
}

// checkUpload refuses a file that is not the expected image. With format: raw, odd content is stored as it is.
func (v *Wish) checkUpload(file uploadFile) error {
	const unless = ", or set format: raw to store it as it is"
	switch {
	case file.err != nil:
		return file.err
	case file.oddity != "" && v.format != "raw":
		return fmt.Errorf("%s %s%s", v.file(), file.oddity, unless)
	case v.format != "" && !sameFormat(v.format, file.format):
		return fmt.Errorf("%s is %s, not %s, and is not converted; leave the format out, or upload it and then clone it",
			v.file(), file.format, v.format)
	case v.format == "" && file.format == "raw" && formatByName(v.file()) != "":
		return fmt.Errorf("%s is no %s image, despite its name; download it again%s", v.file(), formatByName(v.file()), unless)
	}
	return nil
}

package storage

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// header is that of a qcow2 image with a backing file, and an extension for that file's format.
func header(backing, format string) []byte {
	const length = 104
	image := append([]byte(qcow2Magic), make([]byte, length-len(qcow2Magic))...)
	image = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(image, formatExtension), uint32(len(format)))
	image = append(append(image, format...), make([]byte, -len(format)&7+8)...)
	binary.BigEndian.PutUint32(image[versionAt:], 3)
	binary.BigEndian.PutUint32(image[headerLengthAt:], length)
	binary.BigEndian.PutUint64(image[backingOffsetAt:], uint64(len(image)))
	binary.BigEndian.PutUint32(image[backingLengthAt:], uint32(len(backing)))
	return append(image, backing...)
}

func FuzzHeadersSourcesAndProbes(f *testing.F) {
	for _, seed := range []string{
		"base.qcow2", "rbd:pool/image:key=secret", "nbd+unix:///disk?socket=/s", `json:{"file.file": {"filename": "/a"}}`,
		"brisk-probe-0000002a-7-1700000000-9", "brisk-probe-0000002a-7-1700000000-9-mine", string(header("/base", "raw")),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var sound, damaged Volume
		sound.parseHeader(header("/"+text, text))
		require.Equal(t, []string{"/" + text, text, ""}, []string{sound.Backing, sound.BackingFormat, sound.DataFile})
		damaged.parseHeader([]byte(text))
		for _, name := range []string{damaged.Backing, damaged.BackingFormat, damaged.DataFile} {
			require.Contains(t, text, name)
		}

		require.Equal(t, Source{Protocol: "rbd", Name: "pool/image"}, backingSource("rbd:pool/image:key="+text))
		if quoted, _ := json.Marshal(text); text != "" && utf8.ValidString(text) {
			for _, layout := range []string{`json:{"file": {"driver": "file", "filename": %s}}`, `json:{"driver": "raw", "file.file.filename": %s}`} {
				require.Equal(t, backingSource(text), backingSource(fmt.Sprintf(layout, quoted)))
			}
		}

		// An old probe is destroyed, so no other name may pass for one.
		if host, pid, made, ok := parseProbe(text); ok {
			require.Regexp(t, fmt.Sprintf(`^%s%08x-%d-%d-\d+$`, probePrefix, host, pid, made), text)
		}
	})
}

package volume

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// smallImage is a qcow2 image of four clusters: the header, the two levels of tables, and data.
func smallImage() []byte {
	const cluster = 512
	image := append([]byte("QFI\xfb"), make([]byte, 4*cluster-4)...)
	for at, value := range map[int]uint32{4: 3, 20: 9, 36: 1, 44: cluster, cluster + 4: 2 * cluster, 2*cluster + 4: 3 * cluster} {
		binary.BigEndian.PutUint32(image[at:], value)
	}
	return image
}

func FuzzImagesAndSums(f *testing.F) {
	f.Add(uint16(1536), "debian-13.qcow2")
	f.Add(uint16(1537), "Windows Server (2025).iso")
	f.Add(uint16(36), "\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, at uint16, text string) {
		cutOff := func(image []byte) bool { return isCutOff(bytes.NewReader(image), uint64(len(image)), image) }
		image := smallImage()
		at %= uint16(len(image))
		require.Equal(t, at <= 1536, cutOff(image[:at]), "the last cluster starts at 1536")
		copy(image[at:], text)
		require.False(t, cutOff(append(image, 0)) && !cutOff(image), "a longer file lacks nothing that a shorter one has")

		if text != strings.TrimSpace(text) || strings.Trim(text, ".") == "" || !utf8.ValidString(text) || strings.ContainsAny(text, "/\n") {
			return
		}
		d, err := parseDownload("https://example.org/"+url.PathEscape(text), "sha256:https://example.org/SUMS")
		require.NoError(t, err)
		sum, other := strings.Repeat("a1", sha256.Size), strings.Repeat("b2", sha256.Size)
		for _, layout := range []string{"%[1]s  %[2]s\n", "%[1]s *./images/%[2]s\r\n", "SHA256 (%[2]s) = %[1]s\n", "SHA2-256(%[2]s)= %[1]s\n"} {
			found, err := d.sumIn(fmt.Sprintf(layout, other, text+".sig") + fmt.Sprintf(layout, other, "old "+text) + fmt.Sprintf(layout, strings.ToUpper(sum), text))
			require.NoError(t, err, layout)
			require.Equal(t, sum, found, layout)
		}
	})
}

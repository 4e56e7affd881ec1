package lxd

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestBackupIndexUnderEachCompression(t *testing.T) {
	const index = "name: web\n"
	var tarball bytes.Buffer
	files := tar.NewWriter(&tarball)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "backup/index.yaml", Size: int64(len(index))}))
	_, _ = files.Write([]byte(index))
	require.NoError(t, files.Close())
	for _, program := range []string{"gzip", "bzip2", "xz", "lzma", "zstd", "lz4"} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				require.NoError(t, lab.NoteLeftOut("the backups that "+program+" packs"))
				t.Skip(err)
			}
			packer := exec.Command(program, "-c")
			packer.Stdin = bytes.NewReader(tarball.Bytes())
			whole, err := packer.Output()
			require.NoError(t, err)
			backup := BackupFile{Path: filepath.Join(t.TempDir(), "backup")}

			require.NoError(t, os.WriteFile(backup.Path, whole, 0o600))
			read, err := backup.Index(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "web", read.Name)

			require.NoError(t, os.WriteFile(backup.Path, whole[:40], 0o600))
			_, err = backup.Index(t.Context())
			assert.ErrorContains(t, err, "is cut short")
		})
	}
}

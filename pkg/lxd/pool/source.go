package pool

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// isServerFolder tells whether an entry is one of the folders that the server makes at the top of a pool.
func isServerFolder(entry fs.DirEntry) bool {
	kinds := []string{"buckets", "containers", "custom", "images", "virtual-machines", "lost+found"}
	return entry.IsDir() && slices.Contains(kinds, strings.TrimSuffix(entry.Name(), "-snapshots"))
}

// findStrays lists what a pool's folder holds besides the server's empty folders and its image copies, and tells whether it
// could read everything. If the pool has volumes, it skips the server's folders, which contain them.
func findStrays(folder string, hasVolumes bool) (strays []string, complete bool) {
	entries, err := os.ReadDir(folder)
	complete = err == nil
	for _, entry := range entries {
		if !isServerFolder(entry) {
			strays = append(strays, entry.Name())
			continue
		} else if hasVolumes {
			continue
		}
		volumes, err := os.ReadDir(filepath.Join(folder, entry.Name()))
		complete = complete && err == nil
		for _, volume := range volumes {
			name := filepath.Join(entry.Name(), volume.Name())
			isImage := entry.Name() == "images" && volume.IsDir() && len(volume.Name()) == 64
			if !isImage && holdsFiles(filepath.Join(folder, name)) {
				strays = append(strays, name)
			}
		}
	}
	return strays, complete
}

// holdsFiles also counts a folder that it may not read.
func holdsFiles(path string) bool {
	return filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && !entry.IsDir():
			return fs.ErrExist
		}
		return err
	}) != nil
}

// findEntries lists what a folder holds beyond what a new file system has.
func findEntries(folder string) (names []string) {
	entries, _ := os.ReadDir(folder) // The server has the last word on a folder that cannot be read.
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			names = append(names, entry.Name())
		}
	}
	return names
}

// findSignature names the file system or partition table on a device. It is empty if there is none, or no way to tell.
func findSignature(ctx context.Context, device string) string {
	for _, program := range []string{"blkid", "/usr/sbin/blkid", "/sbin/blkid"} {
		if path, err := exec.LookPath(program); err == nil {
			// The program fails for a device on which it finds nothing.
			kinds, _ := exec.CommandContext(ctx, path, "-p", "-o", "value", "-s", "TYPE", "-s", "PTTYPE", device).Output() //nolint:gosec // The path is absolute.
			return strings.Join(strings.Fields(string(kinds)), ", ")
		}
	}
	return ""
}

package guest

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// localFile returns nil unless the path leads to a plain file of the daemon's that this process can see.
func (g *Wish) localFile(path string) fs.FileInfo {
	if !g.client.Local() || !filepath.IsAbs(path) {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

// findUnfinished looks for markers in the file system where it can, since the daemon knows nothing of a stopped pool or of a
// marker that was deleted by hand.
func (g *Wish) findUnfinished(ctx context.Context, sources []storage.Source) ([]storage.Source, error) {
	var marked, unseen []storage.Source
	for _, source := range sources {
		if g.localFile(source.Path) == nil {
			unseen = append(unseen, source)
			continue
		}
		resolved, _ := filepath.EvalSymlinks(source.Path)
		source.Path = cmp.Or(resolved, source.Path)
		if _, err := os.Lstat(source.Path + storage.MarkerSuffix); err == nil {
			marked = append(marked, source)
		} else if !errors.Is(err, fs.ErrNotExist) {
			unseen = append(unseen, source)
		}
	}
	listed, err := storage.Unfinished(ctx, g.client, unseen...)
	return append(marked, listed...), err
}

// age tells when an image was made and last written. A time that is unknown is zero.
type age struct{ born, written time.Time }

// readAges covers the images between which disks would move.
func (g *Wish) readAges(have snapshot) map[storage.Source]age {
	ages := map[storage.Source]age{}
	for _, move := range diskMoves(g.wish, have) {
		for _, source := range []storage.Source{move.wished.source, move.current.source} {
			ages[source] = g.ageOf(source.Path, have.usage.VolumeAt(source))
		}
	}
	return ages
}

func (g *Wish) ageOf(path string, volume *storage.Volume) age {
	if volume != nil {
		path = volume.Path
	}
	if info := g.localFile(path); info != nil {
		return age{storage.Born(path), info.ModTime()}
	}
	// A device's times say nothing of its content.
	if volume == nil || volume.Type != "file" {
		return age{}
	}
	root, err := xmldef.ParseDump(volume.XML, "volume")
	if err != nil {
		return age{}
	}
	seconds, err := strconv.ParseFloat(xmldef.Text(root, "target/timestamps/mtime"), 64)
	if err != nil {
		return age{}
	}
	return age{written: time.UnixMicro(int64(seconds * 1e6))}
}

// before is false if either time is unknown.
func before(a, b time.Time) bool { return !a.IsZero() && a.Before(b) }

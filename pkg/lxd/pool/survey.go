package pool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// sourceOf names a part's source in messages.
func sourceOf(part object.Part, source string) string {
	if part.Member == "" {
		return "its source " + source
	}
	return fmt.Sprintf("its source %s on member %q", source, part.Member)
}

func surveyDeletion(ctx context.Context, pool object.Subject, found *object.Findings) error {
	var images, erased []string
	for _, user := range pool.Users() {
		if isImageCopy(user) {
			images = append(images, user.Name)
		}
	}
	found.Lose("cached_images", images)
	for _, part := range pool.Parts {
		// For a part that was never built, the server deletes only the record.
		if !part.Built {
			continue
		}
		source := part.Before["source"]
		erased = append(erased, "all that is in "+sourceOf(part, source))
		if err := surveyErasure(ctx, pool, part, found); err != nil {
			return err
		}
		users, err := pool.UsersByPath(ctx, object.Folder{Member: part.Member, Pool: pool.Name, Source: source})
		if err != nil {
			return err
		}
		found.Users = append(found.Users, users...)
	}
	found.Lose("erased", erased)
	return nil
}

// surveyErasure looks for files that the server does not know of, since it empties the pool's folder without looking.
func surveyErasure(ctx context.Context, pool object.Subject, part object.Part, found *object.Findings) error {
	local, err := pool.IsLocal(ctx, part.Member)
	if err != nil {
		return err
	}
	source := sourceOf(part, part.Before["source"])
	var strays []string
	seen := false
	if folder := folderOf(pool, part); local && folder != "" {
		strays, seen = findStrays(folder, pool.Held)
	}
	if len(strays) > 0 {
		found.Obstacles = append(found.Obstacles, fmt.Errorf("%s holds files that the server does not know of and would erase: %s; move or delete them first",
			source, module.Abridge(strays)))
	}
	if !seen {
		found.Warnings = append(found.Warnings, fmt.Sprintf("the server erases %s with any other data that is there, "+
			"and the task cannot look into it from this host or as this user", source))
	}
	return nil
}

// folderOf is where the pool's files can be seen on its host, or is empty.
func folderOf(pool object.Subject, part object.Part) string {
	if source := part.Before["source"]; filepath.IsAbs(source) && shared.IsDir(source) {
		return source
	}
	// The daemon mounts btrfs and cephfs pools beside its socket. If the mount is private to the daemon, the folder looks
	// empty.
	socket, isSocket := strings.CutPrefix(pool.Client.Endpoint(), "unix:")
	mounted := filepath.Join(filepath.Dir(socket), "storage-pools", pool.Name)
	if driver := pool.Field("driver"); isSocket && (driver == "btrfs" || driver == "cephfs") && shared.IsDir(filepath.Join(mounted, "custom")) {
		return mounted
	}
	return ""
}

func surveyChange(ctx context.Context, pool object.Subject, found *object.Findings) error {
	var wiped []string
	for _, part := range pool.Parts {
		var err error
		source := part.After["source"]
		_, resizes := part.NewSize()
		switch {
		case resizes:
			err = surveyGrowth(ctx, pool, part, found)
		case part.Built || !filepath.IsAbs(source) || shared.IsTrue(part.After["source.recover"]):
		case shared.IsTrue(part.After["source.wipe"]) && !shared.IsDir(source):
			wiped = append(wiped, "all that is in "+sourceOf(part, source))
		default:
			err = surveySource(ctx, pool, part, found)
		}
		if err != nil {
			return err
		}
	}
	found.Lose("erased", wiped)
	return nil
}

// surveySource refuses a source for a new pool that already holds data. Some drivers would format it at once, and others
// would erase it when the pool is deleted.
func surveySource(ctx context.Context, pool object.Subject, part object.Part, found *object.Findings) error {
	local, err := pool.IsLocal(ctx, part.Member)
	if err != nil || !local {
		return err
	}
	source := part.After["source"]
	if shared.IsDir(source) {
		if names := findEntries(source); len(names) > 0 {
			found.Obstacles = append(found.Obstacles, fmt.Errorf("%s is not empty, as it holds %s; choose an empty folder",
				sourceOf(part, source), module.Abridge(names)))
		}
		return nil
	}
	// The lvm driver takes over a physical volume, and refuses one that holds anything.
	if kind := findSignature(ctx, source); kind != "" && (kind != "LVM2_member" || pool.Field("driver") != "lvm") {
		found.Obstacles = append(found.Obstacles, fmt.Errorf("%s holds data (%s); choose an empty device, or erase this one with wipefs or source.wipe",
			sourceOf(part, source), kind))
	}
	return nil
}

// surveyGrowth measures a loop file, which may have been grown by hand. The server compares the new
// size only with the configured one, and then truncates the file to it.
func surveyGrowth(ctx context.Context, pool object.Subject, part object.Part, found *object.Findings) error {
	source := part.Before["source"]
	if !filepath.IsAbs(source) || filepath.Ext(source) != ".img" {
		return nil
	}
	local, err := pool.IsLocal(ctx, part.Member)
	if err != nil {
		return err
	}
	var measured int64
	if file, err := os.Stat(source); local && err == nil {
		measured = file.Size()
	} else {
		var resources api.ResourcesStoragePool
		if err := pool.Client.Get(ctx, lxd.Query(lxd.Path("storage-pools", pool.Name, "resources"), "target", part.Member), &resources); err != nil {
			return fmt.Errorf("measure %s: %w", sourceOf(part, source), err)
		}
		measured = int64(resources.Space.Total) //nolint:gosec // No pool has eight exbibytes.
	}
	if wanted, _ := part.NewSize(); wanted < measured {
		found.Refusals = append(found.Refusals, object.CutsShort(sourceOf(part, source), measured, part.After["size"]))
	}
	return nil
}

package object

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// IsLocal tells whether the server, or the named member of its cluster, sees the same file system as the module.
func (s Subject) IsLocal(ctx context.Context, member string) (bool, error) {
	info, err := s.Client.Info(ctx)
	if err != nil {
		return false, err
	}
	name := info.Environment.ServerName
	if member != "" && member != loneServer && member != name {
		return false, nil
	}
	address, err := url.Parse(s.Client.Endpoint())
	if err != nil || address.Scheme == "unix" {
		return strings.HasPrefix(s.Client.Endpoint(), "unix:"), nil
	}
	hostname, _ := os.Hostname() // Without a name, only the address can tell.
	return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback() || name != "" && name == hostname, nil
}

// Folder is a place in a pool, which a disk device can name by its path on the host. The server does not count that as a use.
type Folder struct {
	// Member is the cluster member that has the folder, if only one has.
	Member string
	// Pool and Source are the pool's name and source, and Below is the folder's path in the pool.
	Pool, Source, Below string
}

// VolumeFolder is where a custom volume of the client's project lies on its host.
func VolumeFolder(ctx context.Context, client *lxd.Client, poolName, name, location string) (Folder, error) {
	folder := Folder{Pool: poolName, Below: filepath.Join("custom", client.Project+"_"+name)}
	if location != loneServer {
		folder.Member = location
	}
	pool, err := lxd.Find[api.StoragePool](ctx, client, lxd.Query(lxd.Path("storage-pools", poolName), "target", folder.Member))
	if pool != nil {
		folder.Source = pool.Config["source"]
	}
	return folder, err
}

// holds tells whether a path is inside the folder, either through the pool's source or through the daemon's mount of the
// pool.
func (f Folder) holds(path string, local bool) bool {
	paths, roots := []string{path}, []string{f.Source}
	if local {
		paths, roots = append(paths, resolved(path)), append(roots, resolved(f.Source))
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		path = filepath.Clean(path) + "/"
		return strings.Contains(path, filepath.Join("/storage-pools", f.Pool, f.Below)+"/") || slices.ContainsFunc(roots, func(root string) bool {
			return filepath.IsAbs(root) && strings.HasPrefix(path, filepath.Join(root, f.Below)+"/")
		})
	})
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// UsersByPath names the instances, of any project, with a disk device that leads into the folder.
func (s Subject) UsersByPath(ctx context.Context, folder Folder) ([]module.User, error) {
	return s.usersByPath(ctx, folder, false)
}

// RunningByPath is UsersByPath without the stopped ones.
func RunningByPath(ctx context.Context, client *lxd.Client, folder Folder) ([]module.User, error) {
	return Subject{Client: client}.usersByPath(ctx, folder, true)
}

func (s Subject) usersByPath(ctx context.Context, folder Folder, onlyRunning bool) (users []module.User, err error) {
	local, err := s.IsLocal(ctx, folder.Member)
	if err != nil {
		return nil, err
	}
	instances, err := s.allInstances(ctx)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		if folder.Member != "" && folder.Member != loneServer && folder.Member != instance.Location || onlyRunning && instance.StatusCode == api.Stopped {
			continue
		}
		for _, device := range instance.ExpandedDevices {
			if source := device["source"]; device["type"] == "disk" && filepath.IsAbs(source) && folder.holds(source, local) {
				user := User{Noun: lxd.Instance, Name: instance.Name, Project: instance.Project}
				users = append(users, module.User{Ref: user.Ref(), Label: fmt.Sprintf("%s through %s", user, source)})
			}
		}
	}
	return users, nil
}

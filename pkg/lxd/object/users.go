package object

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// User is an object that depends on another. The zero value means the server itself, which may keep its images or backups in
// a volume.
type User struct {
	Noun, Name, Project string
	// pool is set for a volume.
	pool string
}

// Ref names the user for a fleet.
func (u User) Ref() module.Ref {
	return lxd.View{Name: u.Project}.Ref(u.Noun, path.Join(u.pool, u.Name))
}

func (u User) String() string {
	if u == (User{}) {
		return "the server's own settings"
	}
	return lxd.Describe(u.Noun, u.Name, u.Project)
}

// parseUser reads an entry of used_by, such as /1.0/instances/web?project=shop.
func parseUser(address string) User {
	parsed, err := url.Parse(address)
	if err != nil {
		return User{Noun: "object", Name: address}
	}
	segments := strings.Split(strings.TrimPrefix(parsed.Path, lxd.Path()+"/"), "/")
	user := User{Project: parsed.Query().Get("project")}
	switch {
	case parsed.Path == lxd.Path():
		return User{}
	case len(segments) < 2:
		return User{Noun: "object", Name: address}
	case len(segments) > 4 && segments[2] == "volumes" && segments[3] == "image":
		user.Noun, user.Name = "image", segments[4]
	case len(segments) > 4 && segments[2] == "volumes":
		user.Noun, user.Name, user.pool = lxd.Volume, segments[4], segments[1]
	case len(segments) > 3 && segments[2] == "buckets":
		user.Noun, user.Name = "storage bucket", segments[3]
	case segments[0] == "network-acls":
		user.Noun, user.Name = lxd.ACL, segments[1]
	default:
		// A snapshot goes by the name of its instance.
		user.Noun, user.Name = strings.ReplaceAll(strings.TrimSuffix(segments[0], "s"), "-", " "), segments[1]
	}
	return user
}

// users lists the users that prevent the object's deletion.
func (r *Wish) users(object *record) (users []module.User) {
	for _, address := range object.UsedBy {
		if user := parseUser(address); r.kind.Incidental == nil || !r.kind.Incidental(user) {
			users = append(users, module.User{Ref: user.Ref(), Label: user.String()})
		}
	}
	return users
}

// Users lists all that the server names in the object's used_by.
func (s Subject) Users() (users []User) {
	addresses, _ := s.Fields["used_by"].([]any)
	for _, address := range addresses {
		users = append(users, parseUser(fmt.Sprint(address)))
	}
	return users
}

// Instances reads the instances among the object's users.
func (s Subject) Instances(ctx context.Context) ([]api.Instance, error) {
	users := s.Users()
	all, err := s.allInstances(ctx)
	return slices.DeleteFunc(all, func(instance api.Instance) bool {
		return !slices.ContainsFunc(users, func(user User) bool {
			return user.Noun == "instance" && user.Name == instance.Name && cmp.Or(user.Project, api.ProjectDefaultName) == instance.Project
		})
	}), err
}

// RunningAmong names the instances in a used_by that are not stopped, also those that use the object through a profile.
func RunningAmong(ctx context.Context, client *lxd.Client, usedBy []string) (running []module.User, err error) {
	if len(usedBy) == 0 {
		return nil, nil
	}
	all, err := Subject{Client: client}.allInstances(ctx)
	for _, instance := range all {
		own := User{Noun: lxd.Instance, Name: instance.Name, Project: instance.Project}
		if instance.StatusCode != api.Stopped && slices.ContainsFunc(usedBy, func(address string) bool {
			user := parseUser(address)
			return user.Ref() == own.Ref() ||
				user.Noun == lxd.Profile && cmp.Or(user.Project, api.ProjectDefaultName) == instance.Project && slices.Contains(instance.Profiles, user.Name)
		}) {
			running = append(running, module.User{Ref: own.Ref(), Label: own.String()})
		}
	}
	return running, err
}

// allInstances lists those of every project, or of the client's own if it may see no more.
func (s Subject) allInstances(ctx context.Context) (instances []api.Instance, err error) {
	listing := lxd.Path("instances") + "?recursion=1"
	err = s.Client.Get(ctx, listing+"&all-projects=true", &instances)
	if api.StatusErrorCheck(err, http.StatusForbidden) {
		err = s.Client.Get(ctx, listing, &instances)
	}
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	return instances, nil
}

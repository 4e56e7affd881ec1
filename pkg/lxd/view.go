package lxd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// The kinds of object, as messages and a module.Ref name them.
const (
	Project = "project"
	Pool    = "storage pool"
	Network = "network"
	ACL     = "network ACL"
	// Forward has NETWORK/ADDRESS for the name in its Ref.
	Forward    = "network forward"
	Image      = "image"
	ImageAlias = "image alias"
	Profile    = "profile"
	// Volume has POOL/NAME for the name in its Ref.
	Volume   = "storage volume"
	Instance = "instance"
)

// featureOf gives the key without which a project shares the default project's objects of a kind.
func featureOf(noun string) string {
	switch noun {
	case Network, ACL, Forward:
		return "features.networks"
	case Image, ImageAlias:
		return "features.images"
	case Profile:
		return "features.profiles"
	case Volume:
		return "features.storage.volumes"
	}
	return ""
}

// View says whether a project sees its own objects or the default project's. A View with only a Name sees its own.
type View struct {
	Name   string
	Exists bool
	config map[string]string
}

// View reads the client's project, unless that is the default one.
func (c *Client) View(ctx context.Context) (View, error) {
	if c.Project == api.ProjectDefaultName {
		return View{Name: c.Project, Exists: true}, nil
	}
	project, err := Find[api.Project](ctx, c.In(api.ProjectDefaultName), Path("projects", c.Project))
	if project == nil {
		return View{Name: c.Project}, err
	}
	return viewOf(project), nil
}

func viewOf(project *api.Project) View {
	if project.Name == api.ProjectDefaultName {
		return View{Name: project.Name, Exists: true}
	}
	return View{Name: project.Name, Exists: true, config: MergeConfig(project.Config, nil)}
}

// Lacks returns the feature that is turned off if the project shares the default project's objects of a kind, or else "".
func (v View) Lacks(noun string) string {
	if feature := featureOf(noun); v.config != nil && !shared.IsTrue(v.config[feature]) {
		return feature
	}
	return ""
}

// Ref names the object that the project sees under a name.
func (v View) Ref(noun, name string) module.Ref {
	switch {
	case noun == Project || noun == Pool:
		return module.Ref{Kind: noun, Name: name}
	case v.Lacks(noun) != "":
		return module.Ref{Kind: noun, Scope: api.ProjectDefaultName, Name: name}
	}
	return module.Ref{Kind: noun, Scope: cmp.Or(v.Name, api.ProjectDefaultName), Name: name}
}

// Uses lists what an object of the project with these profiles and devices depends on.
func (v View) Uses(profiles []string, devices Devices) []module.Ref {
	refs := []module.Ref{v.Ref(Project, v.Name)}
	for _, name := range profiles {
		refs = append(refs, v.Ref(Profile, name))
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		device := devices[name]
		if network := cmp.Or(device["network"], device["parent"]); device["type"] == "nic" && network != "" {
			refs = append(refs, v.Ref(Network, network))
		}
		for _, acl := range ACLsOf(device) {
			refs = append(refs, v.Ref(ACL, acl))
		}
		if pool := device["pool"]; device["type"] == "disk" && pool != "" {
			refs = append(refs, v.Ref(Pool, pool))
			if volume, _, _ := strings.Cut(strings.TrimPrefix(device["source"], "custom/"), "/"); volume != "" {
				refs = append(refs, v.Ref(Volume, pool+"/"+volume))
			}
		}
	}
	return refs
}

// OrShared adds the default project's objects of the same names. It is for a project whose features are not known yet.
func OrShared(refs []module.Ref) []module.Ref {
	for _, ref := range refs {
		if featureOf(ref.Kind) != "" && ref.Scope != api.ProjectDefaultName {
			refs = append(refs, View{}.Ref(ref.Kind, ref.Name))
		}
	}
	return refs
}

// Holders returns a client for each project that has its own objects of a kind. For a confined client, it returns only the
// project whose objects that client sees.
func (c *Client) Holders(ctx context.Context, noun string) (holders []*Client, err error) {
	if noun == Project || noun == Pool {
		return []*Client{c.In(api.ProjectDefaultName)}, nil
	}
	if c.Confined {
		view, err := c.View(ctx)
		return []*Client{c.In(view.Ref(noun, "").Scope)}, err
	}
	projects, err := ListAs[api.Project](ctx, c.In(api.ProjectDefaultName), "projects")
	if err != nil {
		return nil, err
	}
	for _, project := range projects {
		if viewOf(project).Lacks(noun) == "" {
			holders = append(holders, c.In(project.Name))
		}
	}
	return holders, nil
}

// Place returns the options with which an entry in this client's fleet addresses the holder's project.
func (c *Client) Place(holder *Client) module.Data {
	if holder.Project == c.Project {
		return module.Data{}
	}
	return module.Data{"project": holder.Project}
}

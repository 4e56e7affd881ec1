package proxmox

import (
	"fmt"
	"strconv"
	"strings"
)

// The types of guest.
const (
	QEMU = "qemu"
	LXC  = "lxc"
)

// Selector picks a guest by its id or, without one, by its name.
type Selector struct {
	ID   int
	Name string
	// Containers lets a container match too. NoVMs excludes VMs.
	Containers, NoVMs bool
	// OwnLock is a lock that the task sets itself, and so is no sign of unfinished work.
	OwnLock string
}

// ContainerSelector picks only a container.
func ContainerSelector(id int, name string) Selector { return selectorFor(LXC, id, name) }

// ParseSelector picks a VM or a container for the modules that take an id as text.
func ParseSelector(vmid, name string) (s Selector, err error) {
	s = Selector{Name: name, Containers: true}
	if vmid != "" {
		if s.ID, err = strconv.Atoi(strings.TrimSpace(vmid)); err != nil || s.ID == 0 {
			return s, fmt.Errorf("vmid %q is not an id; give a name as hostname", vmid)
		}
	}
	return s, s.Check()
}

func selectorFor(kind string, id int, name string) Selector {
	return Selector{ID: id, Name: name, Containers: kind == LXC, NoVMs: kind == LXC}
}

func (s Selector) String() string {
	if s.ID != 0 {
		return fmt.Sprintf("%s %d", s.noun(), s.ID)
	}
	return fmt.Sprintf("%s %q", s.noun(), s.Name)
}

func (s Selector) noun() string {
	if s.NoVMs {
		return "container"
	}
	return "VM"
}

func (s Selector) takes(kind string) bool {
	return kind == QEMU && !s.NoVMs || kind == LXC && s.Containers
}

// Check refuses a selector that cannot match.
func (s Selector) Check() error {
	const lowest, highest = 100, 999999999
	switch {
	case s.ID == 0 && s.Name == "":
		return fmt.Errorf("the task names no %s; give its name or its vmid", s.noun())
	case s.ID != 0 && (s.ID < lowest || s.ID > highest):
		return fmt.Errorf("%d is not a VM id; ids go from %d to %d", s.ID, lowest, highest)
	}
	return nil
}

// Missing is the error for a guest that the task needs.
func (s Selector) Missing() error {
	if s.ID != 0 {
		return fmt.Errorf("%s with vmid %d does not exist in cluster", s.noun(), s.ID)
	}
	return fmt.Errorf("%s with name = %s does not exist in cluster, or the user lacks VM.Audit on it", s.noun(), s.Name)
}

// Place is where a guest is.
type Place struct {
	ID         int
	Node, Type string
}

// either chooses between a VM's word and a container's.
func (p Place) either(vm, container string) string {
	if p.Type == LXC {
		return container
	}
	return vm
}

func (p Place) noun() string { return p.either("VM", "container") }

// Label names the guest in messages.
func (p Place) Label() string { return fmt.Sprintf("%s %d", p.noun(), p.ID) }

// Path is the API path of something of the guest's.
func (p Place) Path(suffix string) string {
	return NodePath(p.Node, fmt.Sprintf("/%s/%d%s", p.Type, p.ID, suffix))
}

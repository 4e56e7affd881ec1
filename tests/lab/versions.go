package lab

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// Versions says which builds of Incus and libvirt a test gets. LXD is always the installed one.
type Versions string

// The choices of Versions. BRISK_SERVERS takes them too. It also takes "both", which gives the quick tier's tests the newest
// servers and the other tests the installed ones.
const (
	Installed Versions = "installed"
	Newest    Versions = "newest"
)

// chosenVersions maps the names of tests to their Versions.
var chosenVersions sync.Map

// Use decides which servers a test and its subtests get, whatever BRISK_SERVERS says.
func Use(t T, versions Versions) { chosenVersions.Store(nameOf(t), versions) }

// BeyondQuickTier is for a test that does more in the slow tier. It runs that test on the installed servers, which would
// otherwise never get the extra checks.
func BeyondQuickTier(t T) {
	if IsRepeat(t) {
		Use(t, Installed)
	}
}

// IsRepeat reports whether the slow tier runs a test of the quick tier again. Such a test
// leaves out the versions of servers and of Ansible that the quick tier has seen.
func IsRepeat(t T) bool {
	_, chosen := inherited(&chosenVersions, t)
	return !chosen && os.Getenv("BRISK_SERVERS") == "both"
}

// Kinds lists the instance servers that a test runs on. There is only one LXD, so a repeat leaves it out.
func Kinds(t T) []string {
	if IsRepeat(t) {
		return []string{KindIncus}
	}
	return []string{KindLXD, KindIncus}
}

// VersionsOf tells which servers a test gets.
func VersionsOf(t T) Versions {
	if versions, chosen := inherited(&chosenVersions, t); chosen {
		return versions.(Versions)
	}
	if setting := os.Getenv("BRISK_SERVERS"); setting == "both" || setting == string(Newest) {
		return Newest
	}
	return Installed
}

// NewestRoot is the Debian root that holds the newest servers.
func NewestRoot(t T) string {
	t.Helper()
	root := filepath.Join(Tools(), "newest-servers")
	Need(t, exists(root), "Incus 7 and libvirt 12")
	return root
}

// rootFor returns the root folder of the test's servers, or "" for the machine's own programs.
func rootFor(t T) string {
	t.Helper()
	if VersionsOf(t) == Installed {
		return ""
	}
	return NewestRoot(t)
}

func nameOf(t T) string {
	switch t := t.(type) {
	case sharedT:
		return nameOf(t.T)
	case ownedT:
		return nameOf(t.T)
	case interface{ Name() string }:
		return t.Name()
	}
	return ""
}

// inherited finds the entry of a test, or else of the nearest test that it is part of.
func inherited(byName *sync.Map, t T) (entry any, found bool) {
	for name := nameOf(t); name != "" && !found; name = name[:max(0, strings.LastIndex(name, "/"))] {
		entry, found = byName.Load(name)
	}
	return entry, found
}

// Package lab runs throwaway real servers for the tests, the demo and the benchmarks.
//
// Every server lives in namespaces and folders of its own, so any number of processes can use
// the lab at once, and none touches a server that the machine already runs.
package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// T is the part of testing.TB that the lab needs. Programs get one from Run.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	FailNow()
	Cleanup(func())
	TempDir() string
}

// Root returns the repository's root, which must hold the working directory.
func Root() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "go.mod")) {
			return dir
		}
	}
	panic("lab: run this from inside the repository, not from " + start)
}

// Tools returns the folder that scripts/setup.sh fills.
func Tools() string {
	if dir := os.Getenv("BRISK_TOOLS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "brisk-virt-dev")
}

// Program returns the path of a program from the tools folder, PATH or sbin, or "" if there is none.
func Program(name string) string {
	for _, candidate := range []string{filepath.Join(Tools(), "bin", name), name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// Need skips the test unless ok, saying what is missing. Under CI=true it fails instead.
func Need(t T, ok bool, what string) {
	t.Helper()
	if !ok {
		LeaveOut(t, what)
		t.Skipf("left out: needs %s", what)
	}
}

// LeaveOut records that the test goes on without something. Under CI=true it fails instead.
// The record goes to the file that BRISK_LEFT_OUT names, which make shows at the end.
func LeaveOut(t T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s, and CI=true allows nothing to be left out; see scripts/setup.sh", what)
	}
	check(t, NoteLeftOut("whatever needs "+what))
}

// NoteLeftOut adds a line to the record that LeaveOut keeps, but never fails under CI. Call it directly for outside data,
// which setup cannot install and CI may lack.
func NoteLeftOut(line string) error {
	path := os.Getenv("BRISK_LEFT_OUT")
	if path == "" {
		return nil
	}
	list, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(list, line)
	return errors.Join(err, list.Close())
}

// Slow skips the test in the quick tier.
func Slow(t T) {
	t.Helper()
	if testing.Short() {
		t.Skipf("slow: runs in make test-slow")
	}
	BeyondQuickTier(t)
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("lab: %v", err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

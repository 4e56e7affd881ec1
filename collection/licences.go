package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying)([.-](md|txt|mit|bsd|apache.*))?$`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents)(\.(md|txt))?$`)
)

// licences returns the licence of every package that is linked for a platform, under licenses/.
func licences(root string, p platform) (tree, error) {
	const format = `{{if .Standard}}go{{"\t"}}{{.Root}}{{"\t"}}{{.Root}}` +
		`{{else if not .Module.Main}}{{.Module.Path}}{{"\t"}}{{.Module.Dir}}{{"\t"}}{{.Dir}}{{end}}`
	listing, err := p.goTool(root, "list", "-deps", "-f", format, mainPackage)
	if err != nil {
		return nil, err
	}
	files, seen := tree{}, map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(parts) != 3 || seen[line] {
			continue
		}
		seen[line] = true
		if err := files.addNearestLicence(parts[0], parts[1], parts[2]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// addNearestLicence looks upwards from a package, because a folder may have other terms than
// its module: LXD's client is Apache-2.0 inside an AGPL repository.
func (t tree) addNearestLicence(name, moduleDir, dir string) error {
	for ; strings.HasPrefix(dir, moduleDir); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		licensed := false
		for _, entry := range entries {
			isLicence := licenceName.MatchString(entry.Name())
			if entry.IsDir() || !isLicence && !noticeName.MatchString(entry.Name()) {
				continue
			}
			licensed = licensed || isLicence
			target := path.Join("licenses", name, strings.TrimPrefix(dir, moduleDir), entry.Name())
			if t[target], err = os.ReadFile(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
		if licensed {
			return nil
		}
	}
	// Some distributions keep Go's own licence apart from the toolchain.
	if name == "go" {
		t["licenses/go/LICENSE"] = []byte("The Go runtime and standard library: BSD-3-Clause, https://go.dev/LICENSE\n")
		return nil
	}
	return fmt.Errorf("%s has no licence file, so it cannot be shipped", name)
}

// excuseLicences makes the sanity tests ignore typographic quotes in licences, which must stay as they are.
func (t tree) excuseLicences() {
	var entries []byte
	for _, file := range slices.Sorted(maps.Keys(t)) {
		if strings.HasPrefix(file, "licenses/") && bytes.ContainsAny(t[file], "\u2018\u2019\u201c\u201d") {
			entries = fmt.Appendf(entries, "%s no-smart-quotes # a third party's text\n", file)
		}
	}
	for file := range t {
		if strings.HasPrefix(file, "tests/sanity/ignore-") {
			t[file] = append(t[file], entries...)
		}
	}
}

package main

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// galaxyLimit is the largest upload that Galaxy accepts.
const galaxyLimit = 20_000_000

// packJob makes one tarball.
type packJob struct {
	root, output string
	generated    tree
	platforms    []platform
	packer       packer
}

// galaxyInfo is galaxy.yml, and the part of MANIFEST.json that repeats it.
type galaxyInfo struct {
	Namespace     string            `json:"namespace"`
	Name          string            `json:"name"`
	Version       string            `json:"version"`
	Authors       []string          `json:"authors"`
	Readme        string            `json:"readme"`
	Tags          []string          `json:"tags"`
	Description   string            `json:"description"`
	License       []string          `json:"license"`
	LicenseFile   *string           `json:"license_file"`
	Dependencies  map[string]string `json:"dependencies"`
	Repository    *string           `json:"repository"`
	Documentation *string           `json:"documentation"`
	Homepage      *string           `json:"homepage"`
	Issues        *string           `json:"issues"`
}

// fileEntry is a line of FILES.json.
type fileEntry struct {
	Name         string  `json:"name"`
	Type         string  `json:"ftype"`
	ChecksumType *string `json:"chksum_type"`
	Checksum     *string `json:"chksum_sha256"`
	Format       int     `json:"format"`
}

func (j packJob) run() (string, error) {
	info := galaxyInfo{Dependencies: map[string]string{}}
	text, err := os.ReadFile(filepath.Join(j.root, "galaxy.yml"))
	if err == nil {
		err = yaml.Unmarshal(text, &info)
	}
	if err != nil {
		return "", fmt.Errorf("galaxy.yml: %w", err)
	}
	files, err := readTree(j.root, "README.md", "LICENSE", "CHANGELOG.md", "changelogs/changelog.yaml",
		"docs", "examples", "meta", "playbooks", "plugins", "tests/sanity")
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(files, func(file string, _ []byte) bool { return isGenerated(file) })
	maps.Copy(files, j.generated)
	if err := j.addBinaries(files); err != nil {
		return "", err
	}
	files.excuseLicences()
	tarball, err := archive(info, files)
	if err != nil {
		return "", err
	}
	target := filepath.Join(j.output, fmt.Sprintf("%s-%s-%s.tar.gz", info.Namespace, info.Name, info.Version))
	return target, writeFile(target, tarball)
}

func (j packJob) addBinaries(files tree) error {
	binaries, sums := map[string]binary{}, []string{}
	for _, p := range j.platforms {
		b, err := compile(j.root, p, j.packer)
		if err != nil {
			return err
		}
		terms, err := licences(j.root, p)
		if err != nil {
			return err
		}
		maps.Copy(files, terms)
		files[b.Path], binaries[p.String()], sums = b.packed, b, append(sums, b.SHA256)
	}
	slices.Sort(sums)
	// The build id names the binary in every target's cache. It covers all platforms, because the target's is not known yet.
	build := checksum([]byte(strings.Join(sums, "")))[:24]
	return files.addJSON("binaries/index.json", map[string]any{"build": build, "platforms": binaries})
}

func (t tree) addJSON(file string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	t[file] = append(text, '\n')
	return err
}

func (t tree) entry(file string) fileEntry {
	if content, isFile := t[file]; isFile {
		return fileEntry{Name: file, Type: "file", ChecksumType: new("sha256"), Checksum: new(checksum(content)), Format: 1}
	}
	return fileEntry{Name: file, Type: "dir", Format: 1}
}

// archive lays files out as ansible-galaxy does, with nothing that depends on when or where it runs.
func archive(info galaxyInfo, files tree) ([]byte, error) {
	names := map[string]bool{}
	for file := range files {
		for ; file != "."; file = path.Dir(file) {
			names[file] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(names))
	entries := []fileEntry{files.entry(".")}
	for _, name := range sorted {
		entries = append(entries, files.entry(name))
	}
	if err := files.addJSON("FILES.json", map[string]any{"files": entries, "format": 1}); err != nil {
		return nil, err
	}
	manifest := map[string]any{"collection_info": info, "file_manifest_file": files.entry("FILES.json"), "format": 1}
	if err := files.addJSON("MANIFEST.json", manifest); err != nil {
		return nil, err
	}

	plain, err := files.tar(append([]string{"MANIFEST.json", "FILES.json"}, sorted...))
	if err != nil {
		return nil, err
	}
	packed, err := gzipBytes(plain)
	if len(packed) > galaxyLimit {
		return nil, fmt.Errorf("the tarball has %d bytes and Galaxy takes %d; name fewer PLATFORMS or shrink the binary", len(packed), galaxyLimit)
	}
	return packed, err
}

func (t tree) tar(names []string) ([]byte, error) {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, name := range names {
		header := &tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		content, isFile := t[name]
		if isFile {
			header.Typeflag, header.Mode, header.Size = tar.TypeReg, 0o644, int64(len(content))
		}
		err := writer.WriteHeader(header)
		if _, failure := writer.Write(content); err != nil || failure != nil {
			return nil, errors.Join(err, failure)
		}
	}
	err := writer.Close()
	return out.Bytes(), err
}

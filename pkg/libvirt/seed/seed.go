// Package seed builds and reads the disk from which cloud-init's NoCloud source takes its settings.
package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kdomanski/iso9660"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

const (
	// MaxSize bounds a seed disk, so that comparing never downloads a real disk.
	MaxSize = 16 << 20
	label   = "cidata"
	header  = "#cloud-config\n"
)

// ErrNotSeed means that an image is something other than a seed disk.
var ErrNotSeed = errors.New("it is not a cloud-init seed disk")

// Files maps the names of a seed's files to their content.
type Files map[string]string

var fileNames = map[string]string{"METADATA": "meta-data", "USERDATA": "user-data", "NETWORK_CONFIG": "network-config"}

// Foreign names the files, such as vendor-data, that FromConfig cannot make.
func (f Files) Foreign() []string {
	known := slices.Collect(maps.Values(fileNames))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool { return slices.Contains(known, name) })
}

// Config is the reverse of FromConfig. It returns nil if FromConfig could not produce these files.
func (f Files) Config() map[string]string {
	_, hasMeta := f["meta-data"]
	if _, hasUser := f["user-data"]; !hasMeta || !hasUser || len(f.Foreign()) > 0 {
		return nil
	}
	config := map[string]string{}
	for key, name := range fileNames {
		if content, has := f[name]; has {
			config[key] = content
		}
	}
	return config
}

// FromConfig renders the keys METADATA, USERDATA and NETWORK_CONFIG, and lists any others. Text is
// taken as it is, and anything else becomes YAML. There are no files if it has none of the keys.
func FromConfig(config map[string]any) (files Files, unknown []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		name, known := fileNames[key]
		if !known {
			unknown = append(unknown, key)
			continue
		}
		if files == nil {
			// cloud-init ignores a disk that lacks one of these.
			files = Files{"meta-data": "# empty\n", "user-data": header}
		}
		switch value := config[key].(type) {
		case nil:
		case string:
			// cloud-init would silently ignore user data that starts with a byte order mark.
			files[name] = module.WithoutBOM(value)
		default:
			if key == "NETWORK_CONFIG" && hasNumberForMAC(pyvalue.Plain(value)) {
				return nil, nil, fmt.Errorf("%s: YAML read a MAC address as a number, as it does when there are no letters; quote it", key)
			}
			text, err := yaml.Marshal(yamlNode(pyvalue.Plain(value)))
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", key, err)
			}
			if files[name] = string(text); key == "USERDATA" {
				files[name] = header + files[name]
			}
		}
	}
	return files, unknown, nil
}

// hasNumberForMAC finds an address that would match no interface, and so leave the guest without a network.
func hasNumberForMAC(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasNumberForMAC)
	case map[string]any:
		for key, item := range value {
			if _, isNumber := item.(json.Number); isNumber && (key == "macaddress" || key == "mac_address") || hasNumberForMAC(item) {
				return true
			}
		}
	}
	return false
}

// KeepInstanceID takes over the id of an older seed. A new id would make cloud-init set the guest up again, with new host
// keys.
func (f Files) KeepInstanceID(old Files) {
	const file, key = "meta-data", "instance-id"
	var before, now map[string]yaml.Node
	if yaml.Unmarshal([]byte(old[file]), &before) != nil || yaml.Unmarshal([]byte(f[file]), &now) != nil || now == nil || before[key].Value == now[key].Value {
		return
	}
	// If the old seed had no id, cloud-init used a fixed one. So the new seed must have none either.
	if delete(now, key); before[key].Value != "" {
		now[key] = before[key]
	}
	if text, err := yaml.Marshal(now); err == nil {
		f[file] = string(text)
	}
}

// yamlNode spells values so that cloud-init, which reads YAML 1.1, gets the same types back.
func yamlNode(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key), yamlNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item))
		}
	case string:
		if node.Value, node.Tag = value, "!!str"; !isPlainWord(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case json.Number:
		if node.Value = value.String(); !strings.Contains(node.Value, ".") {
			node.Value = strings.Replace(node.Value, "e", ".0e", 1)
		}
	case nil:
		node.Value = "null"
	default:
		node.Value = fmt.Sprint(value)
	}
	return node
}

func isPlainWord(text string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	lower := strings.ToLower(text)
	return lower != "" && strings.Contains(letters, lower[:1]) && strings.Trim(lower, letters+"0123456789_-.") == "" &&
		!slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, lower)
}

// Image returns the files as an ISO 9660 image.
func (f Files) Image() (image []byte, err error) {
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, writer.Cleanup()) }()
	for name, content := range f {
		if err := writer.AddFile(strings.NewReader(content), name); err != nil {
			return nil, err
		}
	}
	var buffer bytes.Buffer
	if err := writer.WriteTo(&buffer, label); err != nil {
		return nil, err
	}
	if buffer.Len() > MaxSize {
		return nil, fmt.Errorf("the seed disk would exceed %d MiB", MaxSize>>20)
	}
	return buffer.Bytes(), nil
}

// Begins tells whether an image is blank or starts as a seed disk does, as one that was being written would.
func Begins(image []byte) bool {
	const labelAt = 16*2048 + 40
	start := image[min(labelAt, len(image)):min(labelAt+len(label), len(image))]
	return strings.EqualFold(string(start), label) || len(bytes.TrimLeft(image, "\x00")) == 0
}

// Read returns the files of a seed disk, whoever made it.
func Read(image []byte) (files Files, err error) {
	// The library trusts the lengths in an image, and can panic on a damaged one.
	defer func() {
		if recover() != nil {
			files, err = nil, ErrNotSeed
		}
	}()
	disk, err := iso9660.OpenImage(bytes.NewReader(image))
	if err != nil {
		return nil, ErrNotSeed
	}
	name, _ := disk.Label()
	root, err := disk.RootDir()
	if err != nil || !strings.EqualFold(name, label) {
		return nil, ErrNotSeed
	}
	children, err := root.GetChildren()
	if err != nil {
		return nil, ErrNotSeed
	}
	files, room := Files{}, int64(len(image))
	for _, child := range children {
		var content []byte
		if !child.IsDir() {
			if room -= child.Size(); room < 0 {
				return nil, ErrNotSeed
			}
			if content, err = io.ReadAll(child.Reader()); err != nil {
				return nil, ErrNotSeed
			}
		}
		files[child.Name()] = string(content)
	}
	return files, nil
}

// Differences names the files that only one side has, or that mean something else.
func Differences(have, want Files) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		old, had := have[name]
		wanted, wants := want[name]
		return had && wants && sameMeaning(name, old, wanted)
	})
}

// sameMeaning compares YAML by value, so that a seed from another program can match. User data that is a script or a
// template must match exactly.
func sameMeaning(name, a, b string) bool {
	if a == b {
		return true
	}
	if name == "user-data" && (!strings.HasPrefix(a, header) || !strings.HasPrefix(b, header)) {
		return false
	}
	var first, second any
	return yaml.Unmarshal([]byte(a), &first) == nil && yaml.Unmarshal([]byte(b), &second) == nil && reflect.DeepEqual(first, second)
}

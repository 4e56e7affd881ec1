package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const author = "brisk.virt maintainers (@brisk-virt)"

// page is a module's documentation, in the form that ansible-doc reads.
type page struct {
	Module           string               `yaml:"module"`
	ShortDescription string               `yaml:"short_description"`
	Description      []string             `yaml:"description"`
	Author           []string             `yaml:"author"`
	Attributes       map[string]attribute `yaml:"attributes"`
	Options          fields               `yaml:"options"`
	Notes            []string             `yaml:"notes,omitempty"`

	group    string
	examples string
	returns  fields
}

type attribute struct {
	Description string   `yaml:"description"`
	Support     string   `yaml:"support"`
	Details     string   `yaml:"details,omitempty"`
	Membership  []string `yaml:"membership,omitempty"`
}

// field is an option or a returned key.
type field struct {
	Description []string     `yaml:"description"`
	Type        argspec.Type `yaml:"type"`
	Elements    argspec.Type `yaml:"elements,omitempty"`
	Required    bool         `yaml:"required,omitempty"`
	Default     any          `yaml:"default,omitempty"`
	Choices     []any        `yaml:"choices,omitempty"`
	Aliases     []string     `yaml:"aliases,omitempty"`
	Suboptions  fields       `yaml:"suboptions,omitempty"`
	Vars        []source     `yaml:"vars,omitempty"`
	Env         []source     `yaml:"env,omitempty"`
	Ini         []source     `yaml:"ini,omitempty"`
	Keyword     []source     `yaml:"keyword,omitempty"`
	Returned    string       `yaml:"returned,omitempty"`
	Sample      any          `yaml:"sample,omitempty"`
	Contains    fields       `yaml:"contains,omitempty"`

	name string
}

// source is a place from which Ansible takes the value of a plugin's option.
type source struct {
	Name    string `yaml:"name,omitempty" json:"name,omitempty"`
	Section string `yaml:"section,omitempty" json:"section,omitempty"`
	Key     string `yaml:"key,omitempty" json:"key,omitempty"`
}

// fields keep the order of their declaration.
type fields []field

func (f fields) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, field := range f {
		var key, value yaml.Node
		if err := key.Encode(field.name); err != nil {
			return nil, err
		}
		if err := value.Encode(field); err != nil {
			return nil, err
		}
		mapping.Content = append(mapping.Content, &key, &value)
	}
	return mapping, nil
}

func describe(m module.Module) (page, error) {
	doc, spec := m.Doc(), m.New().Spec()
	returns := doc.Returns
	if !m.ReadOnly && !slices.ContainsFunc(returns, func(r module.Return) bool { return r.Name == module.ActionsReturn.Name }) {
		returns = append([]module.Return{module.ActionsReturn}, returns...)
	}
	p := page{
		Module:           m.Name,
		ShortDescription: strings.TrimSuffix(doc.Summary, "."),
		Description:      paragraphs(doc.Description),
		Author:           []string{author},
		Attributes:       attributes(m),
		Options:          describeOptions(spec),
		group:            m.Group,
		examples:         strings.Trim(doc.Examples, "\n") + "\n",
	}
	for _, note := range doc.Notes {
		p.Notes = append(p.Notes, paragraphs(note)...)
	}
	if m.Replaces != "" {
		p.Notes = append(p.Notes, fmt.Sprintf("This module takes the options of C(%s) and can replace it.", m.Replaces))
	}
	var err error
	p.returns, err = describeReturns(returns)
	return p, err
}

func attributes(m module.Module) map[string]attribute {
	diff := attribute{Description: "Shows what changes, or would change, with C(--diff).", Support: "full"}
	if m.ReadOnly {
		diff.Support, diff.Details = "N/A", "This module changes nothing."
	}
	check := attribute{Description: "Predicts its result with C(--check), and changes nothing.", Support: "full"}
	if slices.ContainsFunc(m.Doc().Returns, func(r module.Return) bool { return r.Name == "skipped" }) {
		check.Support, check.Details = "partial", "A task that cannot be predicted is skipped."
	}
	group := module.Collection + "." + m.Group
	return map[string]attribute{
		"check_mode": check,
		"diff_mode":  diff,
		"action_group": {
			Description: fmt.Sprintf("Takes defaults from C(group/%s) in C(module_defaults).", group),
			Support:     "full", Membership: []string{group},
		},
	}
}

func describeOptions(spec argspec.Spec) fields {
	var described fields
	for _, option := range spec.Options {
		option = option.Resolved()
		f := field{
			name: option.Name, Description: slices.Concat(paragraphs(option.Doc), remarks(option, spec)),
			Type: option.Type, Elements: option.Elements, Required: option.Required,
			Default: option.Default, Choices: option.Choices, Aliases: option.Aliases,
		}
		if option.Sub != nil {
			f.Suboptions = describeOptions(*option.Sub)
		}
		described = append(described, f)
	}
	return described
}

// remarks returns sentences for the parts of an option's declaration that Ansible's format has no key for.
func remarks(option argspec.Option, spec argspec.Spec) []string {
	var said []string
	if len(option.Env) > 0 && !strings.Contains(option.Doc, option.Env[0]) {
		said = append(said, "When not given, it is read from the environment variable "+codeList(option.Env, " or ")+".")
	}
	var rivals []string
	for _, group := range spec.MutuallyExclusive {
		if slices.Contains(group, option.Name) {
			rivals = append(rivals, slices.DeleteFunc(slices.Clone(group), func(name string) bool { return name == option.Name })...)
		}
	}
	if len(rivals) > 0 {
		said = append(said, "It cannot be combined with "+codeList(rivals, " or ")+".")
	}
	if option.Deprecated != nil {
		said = append(said, "It is deprecated, and goes away "+when(*option.Deprecated)+".")
	}
	for _, alias := range slices.Sorted(maps.Keys(option.DeprecatedAliases)) {
		said = append(said, fmt.Sprintf("The alias C(%s) is deprecated, and goes away %s.", alias, when(option.DeprecatedAliases[alias])))
	}
	return said
}

func when(removal argspec.Removal) string {
	if removal.Date != "" {
		return "after " + removal.Date
	}
	return "in version " + removal.Version
}

func codeList(names []string, separator string) string {
	return "C(" + strings.Join(names, ")"+separator+"C(") + ")"
}

func describeReturns(returns []module.Return) (fields, error) {
	var described fields
	for _, r := range returns {
		f := field{name: r.Name, Description: paragraphs(r.Doc), Type: r.Type, Returned: r.When}
		if f.Returned == "" {
			f.Returned = "success"
		}
		// JSON is YAML, and read as YAML its integers stay integers.
		if err := yaml.Unmarshal([]byte(r.Sample), &f.Sample); err != nil {
			return nil, fmt.Errorf("the sample of %s is not JSON: %w", r.Name, err)
		}
		var err error
		if f.Contains, err = describeReturns(r.Contains); err != nil {
			return nil, err
		}
		if r.Type == argspec.List && len(f.Contains) > 0 {
			f.Elements = argspec.Dict
		}
		described = append(described, f)
	}
	return described, nil
}

// paragraphs splits text at blank lines and unwraps each part.
func paragraphs(text string) []string {
	var parts []string
	for part := range strings.SplitSeq(text, "\n\n") {
		if words := strings.Fields(part); len(words) > 0 {
			parts = append(parts, strings.Join(words, " "))
		}
	}
	return parts
}

// python returns the file under plugins/modules, which holds documentation and no code.
func (p page) python() ([]byte, error) {
	documentation, err := toYAML(p)
	if err != nil {
		return nil, err
	}
	returns, err := toYAML(p.returns)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "#!/usr/bin/python\n%s\nDOCUMENTATION = %s\n\nEXAMPLES = %s\n\nRETURN = %s\n",
		pythonHeader, pythonString(documentation), pythonString(p.examples), pythonString(returns)), nil
}

func pythonString(text string) string {
	if !strings.Contains(text, `"""`) {
		return "r\"\"\"\n" + text + `"""`
	}
	return "\"\"\"\n" + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"""`
}

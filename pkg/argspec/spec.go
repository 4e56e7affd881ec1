// Package argspec declares a module's options, and validates and converts
// arguments as ansible-core does.
package argspec

// Type is one of Ansible's option types.
type Type string

// The option types.
const (
	Str   Type = "str"
	Bool  Type = "bool"
	Int   Type = "int"
	Float Type = "float"
	List  Type = "list"
	Dict  Type = "dict"
	Path  Type = "path"
	Raw   Type = "raw"
	JSON  Type = "json"
	Bytes Type = "bytes"
	Bits  Type = "bits"
)

// Declarer is a parameter struct. Its Spec binds each option to one of its own fields.
type Declarer interface {
	Spec() Spec
}

// Spec is a set of options and the rules between them.
type Spec struct {
	Options           []Option
	MutuallyExclusive [][]string
	RequiredTogether  [][]string
	RequiredOneOf     [][]string
	RequiredIf        []RequiredIf
	RequiredBy        map[string][]string
}

// Option declares one option. Its validation, its Go value and its documentation all come from this declaration.
type Option struct {
	Name string
	// Into points to the field that receives the value, and implies Type, Elements and Sub:
	// string, bool, int, int64, float64, any, map[string]any, a Declarer struct, a slice of
	// one of those, or a pointer to one of those. Pointers, slices and maps stay nil when
	// the option is not given, and are not nil when it is given empty.
	Into any
	// Doc is the description in Ansible's markup, with a blank line between paragraphs.
	Doc string

	// Type and Elements override what Into implies, as for Path.
	Type, Elements Type
	// Sub holds the sub-options when Into does not imply them.
	Sub           *Spec
	ApplyDefaults bool

	Required bool
	Default  any
	Choices  []any
	Aliases  []string
	// Env lists the environment variables that supply the value when the option is absent.
	Env []string
	// Secret masks the value everywhere. NotSecret marks an option whose name looks like a secret's but is harmless.
	Secret, NotSecret bool

	// The next six are for the module runtime's checks, which go beyond Ansible's.

	// Selects marks an option that picks the object or its server. A destructive task refuses a blank value for it, and the
	// error gives this text as the remedy.
	Selects string
	// AnyScalar lets a text option take a fraction or a boolean, because its original spelling does not matter.
	AnyScalar bool
	// TakesMasks lets the value hold placeholders that were copied from a result. For each one, the module must keep the
	// stored value or refuse the task.
	TakesMasks bool
	// Verbatim marks free text, which keeps a byte order mark and the line break after a single line.
	Verbatim bool
	// Restricts marks an option whose absence grants access. Null is refused for it, since an empty variable gives that.
	Restricts bool
	// BareFrom is the smallest size that may go without a unit, where that is above the usual 1 MiB.
	BareFrom int64

	Deprecated        *Removal
	DeprecatedAliases map[string]Removal
}

// RequiredIf asks for all of Requires, or with Any for one of them, when Option equals Value.
type RequiredIf struct {
	Option   string
	Value    any
	Requires []string
	Any      bool
}

// Removal says when something deprecated goes away: in a version, or after a date.
type Removal struct {
	Version, Date string
}

// Deprecation is a notice for the user.
type Deprecation struct {
	Msg string
	Removal
}

// Result is what validation learned. Secrets is filled even when validation fails.
type Result struct {
	// Values holds every option by its real name, converted; nil when not given.
	Values       map[string]any
	Secrets      []string
	Warnings     []string
	Deprecations []Deprecation
}

// Join merges specs, such as a module's own and its back end's connection options.
func Join(specs ...Spec) Spec {
	all := Spec{RequiredBy: map[string][]string{}}
	for _, spec := range specs {
		all.Options = append(all.Options, spec.Options...)
		all.MutuallyExclusive = append(all.MutuallyExclusive, spec.MutuallyExclusive...)
		all.RequiredTogether = append(all.RequiredTogether, spec.RequiredTogether...)
		all.RequiredOneOf = append(all.RequiredOneOf, spec.RequiredOneOf...)
		all.RequiredIf = append(all.RequiredIf, spec.RequiredIf...)
		for name, required := range spec.RequiredBy {
			all.RequiredBy[name] = append(all.RequiredBy[name], required...)
		}
	}
	return all
}

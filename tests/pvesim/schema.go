package pvesim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Schema is Proxmox's own description of its API. It judges the client and the simulator alike,
// so it does not use the simulator's tables.
type Schema struct {
	endpoints []endpoint
	patterns  sync.Map
}

type endpoint struct {
	method     string
	path       []string
	Parameters shape
	Returns    shape
}

type shape struct {
	Type                 string
	Optional             any
	Enum                 []string
	Minimum, Maximum     json.Number
	MaxLength            int
	Pattern, Requires    string
	Alias, KeyAlias      string
	DefaultKey           any `json:"default_key"`
	Format               shapeFormat
	Properties           map[string]*shape
	AdditionalProperties any
	Items                *shape
}

// shapeFormat holds a property string's keys. It is empty for a format that the schema only names.
type shapeFormat map[string]*shape

func (f *shapeFormat) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*map[string]*shape)(f))
}

// LoadSchema reads a file of the form {"endpoints": {PATH: {METHOD: {"parameters": ..., "returns": ...}}}}.
func LoadSchema(path string) (*Schema, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the API schema: %w", err)
	}
	var file struct {
		Endpoints map[string]map[string]endpoint
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("read the API schema %s: %w", path, err)
	}
	schema := &Schema{}
	for _, path := range sortedKeys(file.Endpoints) {
		for method, e := range file.Endpoints[path] {
			e.method, e.path = method, splitPath(path)
			schema.endpoints = append(schema.endpoints, e)
		}
	}
	if len(schema.endpoints) == 0 {
		return nil, fmt.Errorf("the API schema %s has no endpoints", path)
	}
	return schema, nil
}

func (s *Schema) find(method string, path []string) (*endpoint, map[string]string) {
	for i := range s.endpoints {
		if e := &s.endpoints[i]; e.method == method {
			if values := matchPath(e.path, path); values != nil {
				return e, values
			}
		}
	}
	return nil, nil
}

func (s *Schema) checkRequest(method string, path []string, params map[string]string) []string {
	if s == nil {
		return nil
	}
	e, inPath := s.find(method, path)
	if e == nil && mayBeLeftOut(path) {
		return nil
	} else if e == nil {
		return []string{"no such endpoint"}
	}
	all := maps.Clone(params)
	maps.Copy(all, inPath)
	fields := object{}
	for name, value := range all {
		fields[name] = value
	}
	return s.checkFields("parameter ", e.Parameters.Properties, fields, true)
}

// mayBeLeftOut tells whether a route may be missing from a schema that only covers guests and storage.
func mayBeLeftOut(path []string) bool {
	if len(path) >= 3 && path[0] == "nodes" {
		return slices.Contains([]string{"aplinfo", "network", "time", "vzdump", "vzdump/defaults", "vzdump/extractconfig"}, strings.Join(path[2:], "/"))
	}
	return slices.Contains([]string{"access/domains", "access/permissions", "cluster/backup", "cluster/replication"}, strings.Join(path, "/"))
}

func (s *Schema) checkReply(method string, path []string, data any) []string {
	if s == nil {
		return nil
	}
	e, _ := s.find(method, path)
	// The schema does not say that these two may return null.
	last := path[len(path)-1]
	if e == nil || data == nil && (last == "config" && method == "POST" || last == "interfaces") {
		return nil
	}
	// The schema also does not say that a pool's answer includes its name.
	if pool, isObject := data.(object); isObject && path[0] == "pools" {
		pool = maps.Clone(pool)
		delete(pool, "poolid")
		data = pool
	}
	return s.checkValue("reply", &e.Returns, data)
}

func (s *Schema) checkFields(prefix string, shapes map[string]*shape, fields object, closed bool) (faults []string) {
	for name, want := range shapes {
		if _, given := fields[name]; !given && !truthy(want.Optional) && want.Alias == "" {
			faults = append(faults, prefix+name+" is missing")
		}
	}
	for name, value := range fields {
		want := shapes[name]
		if want == nil && family(name) != name {
			want = shapes[family(name)+"[n]"]
		}
		if want == nil {
			if closed {
				faults = append(faults, prefix+name+" is not defined")
			}
			continue
		}
		if _, given := fields[want.Requires]; want.Requires != "" && !given {
			faults = append(faults, prefix+name+" requires "+want.Requires)
		}
		faults = append(faults, s.checkValue(prefix+name, want, value)...)
	}
	return faults
}

func (s *Schema) checkValue(name string, want *shape, value any) (faults []string) {
	kind := "scalar"
	switch value := value.(type) {
	case nil:
		kind = "null"
	case object:
		kind = "object"
		faults = s.checkFields(name+".", want.Properties, value, want.AdditionalProperties == 0.0)
	case []object:
		kind = "array"
		for i := 0; want.Items != nil && i < len(value); i++ {
			faults = append(faults, s.checkValue(name+"[]", want.Items, value[i])...)
		}
	case []string:
		kind = "array"
	default:
		// Perl does not tell 1 from "1", so a scalar is judged by its text.
		if !slices.Contains([]string{"null", "object", "array"}, want.Type) {
			return s.checkText(name, want, fmt.Sprint(value))
		}
	}
	if want.Type != "" && want.Type != "any" && want.Type != kind {
		faults = append(faults, fmt.Sprintf("%s is %s, not %s", name, kind, want.Type))
	}
	return faults
}

func (s *Schema) checkText(name string, want *shape, text string) []string {
	number, numberErr := strconv.ParseFloat(text, 64)
	_, integerErr := strconv.ParseInt(text, 10, 64)
	low, lowErr := want.Minimum.Float64()
	high, highErr := want.Maximum.Float64()
	var fault string
	switch {
	case want.Type == "boolean" && text != "0" && text != "1",
		want.Type == "integer" && integerErr != nil,
		want.Type == "number" && numberErr != nil:
		fault = "is no " + want.Type
	case lowErr == nil && number < low, highErr == nil && number > high:
		fault = "is out of range"
	case want.Enum != nil && !slices.Contains(want.Enum, text):
		fault = "is none of the choices"
	case want.MaxLength > 0 && len(text) > want.MaxLength:
		fault = "is too long"
	case want.Pattern != "" && !s.pattern(want.Pattern).MatchString(text):
		fault = "does not match the pattern"
	case len(want.Format) > 0:
		return s.checkFields(name+".", want.Format, want.Format.split(text), true)
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s %s: %q", name, fault, text)}
}

func (f shapeFormat) split(text string) object {
	fields := object{}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, named := strings.Cut(item, "=")
		for name, want := range f {
			if !named && truthy(want.DefaultKey) {
				key, value = name, item
			}
		}
		if want := f[key]; want != nil {
			if want.KeyAlias != "" {
				fields[want.KeyAlias] = key
			}
			if key = cmp.Or(want.Alias, key); f[key].Type == "boolean" {
				value = booleanDigit(value)
			}
		}
		fields[key] = value
	}
	return fields
}

// pattern translates the two Perl spellings that Go lacks. A pattern that it still cannot read matches anything.
func (s *Schema) pattern(perl string) *regexp.Regexp {
	if known, ok := s.patterns.Load(perl); ok {
		return known.(*regexp.Regexp)
	}
	compiled, err := regexp.Compile(`^(?:` + strings.NewReplacer("(?^:", "(?:", "{,", "{0,").Replace(perl) + `)$`)
	if err != nil {
		compiled = regexp.MustCompile("")
	}
	s.patterns.Store(perl, compiled)
	return compiled
}

func truthy(value any) bool { return value == 1.0 || value == "1" || value == true }

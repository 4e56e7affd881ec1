// Package pyvalue reads and writes values as Python spells them, which is how
// they reach a module from templates and ad-hoc commands.
//
// Values are what encoding/json decodes with UseNumber. Go's maps have no order,
// so a dict is written with sorted keys.
package pyvalue

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// Plain returns a deep copy of a Go value, made of nil, bool, string, json.Number,
// []any and map[string]any. What JSON cannot hold, such as NaN, becomes text.
func Plain(value any) any {
	switch value.(type) {
	case nil, bool, string, json.Number:
		return value
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.CanInt():
		return json.Number(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return json.Number(strconv.FormatUint(v.Uint(), 10))
	case v.CanFloat():
		if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
			return floatText(v.Float())
		}
		return json.Number(floatText(v.Float()))
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		return Plain(v.Elem().Interface())
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = Plain(v.Index(i).Interface())
		}
		return items
	case v.Kind() == reflect.Map:
		entries := make(map[string]any, v.Len())
		for entry := v.MapRange(); entry.Next(); {
			entries[Str(entry.Key().Interface())] = Plain(entry.Value().Interface())
		}
		return entries
	}
	return fmt.Sprint(value)
}

// IsInt tells whether Python reads a number as an int rather than a float.
func IsInt(number json.Number) bool {
	return !strings.ContainsAny(string(number), ".eE")
}

// TypeName is the name of a plain value's Python type.
func TypeName(value any) string {
	switch v := value.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case json.Number:
		if IsInt(v) {
			return "int"
		}
		return "float"
	case []any:
		return "list"
	case map[string]any:
		return "dict"
	}
	return "str"
}

// Equal is Python's ==, for which 1, 1.0 and True are the same.
func Equal(a, b any) bool {
	return reflect.DeepEqual(byValue(Plain(a)), byValue(Plain(b)))
}

// byValue gives equal numbers one spelling, in place.
func byValue(value any) any {
	switch v := value.(type) {
	case bool:
		if v {
			return json.Number("1")
		}
		return json.Number("0")
	case json.Number:
		f, _ := v.Float64()
		switch {
		case f == 0:
			return json.Number("0")
		case !IsInt(v) && f == math.Trunc(f):
			return json.Number(strconv.FormatFloat(f, 'f', 0, 64))
		}
		return json.Number(numberText(v))
	case []any:
		for i := range v {
			v[i] = byValue(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = byValue(v[key])
		}
	}
	return value
}

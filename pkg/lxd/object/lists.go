package object

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Item is one entry of a list, such as a rule of an ACL. It has no empty fields.
type Item = module.Data

// Lists holds an object's lists by their fields in the API.
type Lists map[string][]Item

// Joined joins words with commas, as the API expects. It trims them and drops empty ones.
func Joined(words []string) string {
	var kept []string
	// A block scalar or a file has a word on each line.
	for word := range strings.FieldsFuncSeq(strings.Join(words, ","), func(r rune) bool { return r == ',' || r == '\n' }) {
		if word = strings.TrimSpace(word); word != "" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, ",")
}

// JoinedRanges is Joined for ports and addresses. The server refuses spaces around the dash of a range.
func JoinedRanges(words []string) string { return spacedDash.ReplaceAllString(Joined(words), "-") }

var spacedDash = regexp.MustCompile(`\s*-\s*`)

// Set gives the words of a list in order, each once. Nil stays nil.
func Set(words []string) []string {
	if words == nil {
		return nil
	}
	all := slices.Sorted(strings.FieldsFuncSeq(Joined(words), func(r rune) bool { return r == ',' }))
	return append([]string{}, slices.Compact(all)...)
}

// Text returns a text field of an item.
func Text(item Item, field string) string {
	text, _ := item[field].(string)
	return text
}

func (r *Wish) readLists(fields map[string]any) Lists {
	lists := Lists{}
	for _, name := range r.kind.Lists {
		stored, _ := fields[name].([]any)
		lists[name] = []Item{}
		for _, each := range stored {
			all, _ := each.(map[string]any)
			item := Item{}
			for field, value := range all {
				item.Put(field, value)
			}
			lists[name] = append(lists[name], item)
		}
	}
	return lists
}

// listsOver replaces each list that the task gives, unless the stored one means the same.
func (r *Wish) listsOver(have Lists) Lists {
	want := Lists{}
	for _, name := range r.kind.Lists {
		want[name] = append([]Item{}, have[name]...)
		if given := r.Lists[name]; given != nil && !reflect.DeepEqual(given, have[name]) && !slices.Equal(r.meaning(given), r.meaning(have[name])) {
			want[name] = given
		}
	}
	return want
}

// meaning normalises a list for comparison. It sorts the items, because the servers ignore their order.
func (r *Wish) meaning(items []Item) (all []string) {
	for _, item := range items {
		for _, part := range r.kind.Means(maps.Clone(item)) {
			text, _ := json.Marshal(part) // it holds only what came from JSON
			all = append(all, string(text))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (before Lists) changes(after Lists) (changes []module.Change) {
	both := Lists{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, name := range sortedKeys(both) {
		change := module.Change{Path: []string{name}}
		if len(before[name]) > 0 {
			change.Before = before[name]
		}
		if len(after[name]) > 0 {
			change.After = after[name]
		}
		if !reflect.DeepEqual(change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	return changes
}

// MarshalJSON puts the lists beside the other fields.
func (before settings) MarshalJSON() ([]byte, error) {
	body := map[string]any{"description": before.Description, "config": before.Config}
	if before.Devices != nil {
		body["devices"] = before.Devices
	}
	before.Lists.putInto(body)
	return json.Marshal(body)
}

func (before Lists) putInto(fields map[string]any) {
	for name, items := range before {
		fields[name] = items
	}
}

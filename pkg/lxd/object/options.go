package object

import (
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// MergedConfigDoc describes the config option of a task that does not replace.
const MergedConfigDoc = "Configuration keys to set. Keys that are not listed stay, and an empty or null value removes one."

// Declare returns the options that every kind has, with its own.
func (r *Wish) Declare(noun, configDoc string, own ...argspec.Option) argspec.Spec {
	return argspec.Spec{Options: slices.Concat([]argspec.Option{
		{Name: "name", Into: &r.Name, Required: true, Doc: "The name of the " + noun + "."},
		{Name: "state", Into: &r.State, Default: Present, Choices: []any{Present, Absent},
			Doc: "Whether the " + noun + " should exist. One that is in use is not deleted: the task fails, and names the users."},
		{Name: "description", Into: &r.Description, Verbatim: true, TakesMasks: true, Doc: "Free text about the " + noun + ". " +
			"If the task leaves this out, it stays as it is."},
		{Name: "config", Into: &r.Config, TakesMasks: true, Doc: configDoc + "\n\n" +
			"Whole numbers and booleans need no quotes, but fractions and octal modes do. A placeholder from a result, such as the text (hidden), keeps the stored value."},
	}, own)}
}

// NewNameOption declares renaming.
func (r *Wish) NewNameOption() argspec.Option {
	return argspec.Option{Name: "new_name", Into: &r.NewName,
		Doc: "A new name for the object. If only the new name exists, as on a second run, the other options apply to the object of that " +
			"name. The task fails if both names exist, or neither."}
}

// ForceOption declares force, for the users that the server overlooks in a deletion.
func (r *Wish) ForceOption(users string) argspec.Option {
	return argspec.Option{Name: "force", Into: &r.Force, Default: false,
		Doc: "Delete it even if " + users + ". The task is still refused if the server itself knows of a user, and it never deletes a user."}
}

// MemberConfigOption declares the configuration of each cluster member.
func (r *Wish) MemberConfigOption(keys []string) argspec.Option {
	return argspec.Option{Name: "member_config", Into: &r.MemberConfig, TakesMasks: true,
		Doc: "On a cluster, keys whose values differ from member to member, by member name.\n\n" +
			"A cluster keeps these keys for each member: C(" + strings.Join(keys, "), C(") + "). " +
			"If they are in O(config), they are set on every member."}
}

// Returns documents the result's keys. The sample is that of the object.
func Returns(noun, sample string) []module.Return {
	return []module.Return{
		module.ActionsReturn,
		{Name: "old_state", Type: argspec.Str, Sample: `"absent"`, Doc: "The state before the task: C(present) or C(absent)."},
		{Name: resultKey(noun), Type: argspec.Dict, Sample: sample,
			Doc: "The " + noun + " after the task, empty when absent. In check mode it is a prediction, without what the server would fill in. " +
				"Sensitive configuration values are hidden, unless O(reveal) is set."},
	}
}

func resultKey(noun string) string { return strings.ToLower(strings.ReplaceAll(noun, " ", "_")) }

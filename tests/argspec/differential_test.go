// Package argspec_test gives the same arguments to pkg/argspec and to ansible-core's validator.
package argspec_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// sample is one task. Its options are in alphabetical order, as they reach Python.
type sample struct {
	group string
	spec  argspec.Spec
	args  string
	// recent marks an outcome that releases before 2.20 may not share.
	recent bool
	// moreSecrets are those that Ansible overlooks.
	moreSecrets []string
}

func (s sample) validate(t *testing.T) (argspec.Result, error) {
	t.Helper()
	var args map[string]any
	decoder := json.NewDecoder(strings.NewReader(s.args))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&args))
	return argspec.Validate(s.spec, "sample", args)
}

func allSamples(t *testing.T) []sample {
	t.Helper()
	for name, value := range map[string]string{
		"SAMPLE_WORD": "word", "SAMPLE_EMPTY": "", "SAMPLE_NUMBER": "42", "SAMPLE_TILDE": "~",
	} {
		t.Setenv(name, value)
	}
	return slices.Concat(typeSamples(), textSamples(), choiceSamples(), ruleSamples(),
		nameSamples(), subOptionSamples(), secretSamples())
}

// looseEnd matches the end of an error that is not compared, because Ansible gives it in no fixed order or we improve on it.
var looseEnd = regexp.MustCompile(`(Valid booleans include: ).*`)

// rewordedEnd matches the part of an error that Ansible's releases word differently.
var rewordedEnd = regexp.MustCompile(`( is of type | in the sub parameter field |Supported parameters|unable to evaluate).*`)

func TestAgreesWithCurrentAnsible(t *testing.T) {
	samples := allSamples(t)
	t.Logf("%d samples", len(samples))
	for i, want := range ask(t, lab.CurrentAnsible(t), samples) {
		compare(t, samples[i], want, looseEnd)
	}
}

func TestAgreesWithDistributionAnsible(t *testing.T) {
	samples := slices.DeleteFunc(allSamples(t), func(s sample) bool { return s.recent })
	t.Logf("%d samples", len(samples))
	ansibles := lab.Ansibles(t)
	for i, want := range ask(t, ansibles[len(ansibles)-1], samples) {
		compare(t, samples[i], want, rewordedEnd)
	}
}

func compare(t *testing.T, s sample, want answer, ignored *regexp.Regexp) {
	t.Helper()
	label := s.group + " " + s.args
	got, err := s.validate(t)
	switch {
	case want.Crash != "":
		assert.Error(t, err, "%s: Ansible raises %s", label, want.Crash)
		return
	case want.Error == "":
		if assert.NoError(t, err, label) {
			assert.Equal(t, want.Values, pyvalue.JSON(got.Values), label)
		}
	case assert.Error(t, err, "%s: Ansible says %s", label, want.Error):
		opening := ignored.ReplaceAllString(want.Error, "$1")
		assert.Equal(t, opening, err.Error()[:min(len(opening), len(err.Error()))], label)
	}
	assert.ElementsMatch(t, want.Warnings, got.Warnings, label)
	assert.ElementsMatch(t, want.Deprecations, got.Deprecations, label)
	assert.ElementsMatch(t, slices.Concat(want.Secrets, s.moreSecrets), got.Secrets, label)
}

// TestDepartures lists where the two differ on purpose.
func TestDepartures(t *testing.T) {
	departures := []struct {
		reason       string
		kind         argspec.Type
		value        string
		ours, theirs string
	}{
		{"a Go integer cannot be a boolean", argspec.Int, `true`, `{"v": 1}`, `{"v": true}`},
		{"integers have 64 bits", argspec.Int, `9223372036854775808`, "it must be between", `{"v": 9223372036854775808}`},
		{"sizes have 64 bits", argspec.Bytes, `"8E"`, "it must be less than 8E", `{"v": 9223372036854775808}`},
		{"JSON has no NaN", argspec.Float, `"nan"`, "cannot be converted to a float", `{"v": NaN}`},
		{"JSON has no infinity", argspec.Float, `"1e999"`, "cannot be converted to a float", `{"v": Infinity}`},
		{"JSON has no NaN", argspec.Dict, `"{\"a\": NaN}"`, "unable to evaluate", `{"v": {"a": NaN}}`},
		{"JSON has no sets", argspec.Dict, `"{'a': {1}}"`, "unable to evaluate", `{"v": {"a": "{1}"}}`},
		{"JSON has no bytes", argspec.Dict, `"{'a': b'x'}"`, "unable to evaluate", `{"v": {"a": "b'x'"}}`},
		{"Go's maps have no order", argspec.Str, `{"b": 1, "a": 2}`, `{'a': 2, 'b': 1}`, `{"v": "{'b': 1, 'a': 2}"}`},
	}
	var samples []sample
	for _, d := range departures {
		samples = append(samples, valuesFor(argspec.Option{Type: d.kind}, d.value)...)
	}
	for i, theirs := range ask(t, lab.CurrentAnsible(t), samples) {
		d := departures[i]
		assert.Equal(t, d.theirs, theirs.Values, d.reason)
		if got, err := samples[i].validate(t); err != nil {
			assert.ErrorContains(t, err, d.ours, d.reason)
		} else {
			assert.Contains(t, pyvalue.JSON(got.Values), d.ours, d.reason)
		}
	}
}

func tasks(group string, spec argspec.Spec, args ...string) (samples []sample) {
	for _, text := range args {
		samples = append(samples, sample{group: group, spec: spec, args: text})
	}
	return samples
}

// valuesFor gives each JSON value to one option.
func valuesFor(option argspec.Option, values ...string) (samples []sample) {
	option.Name = "v"
	for _, value := range values {
		samples = append(samples, tasks(string(option.Type)+" "+string(option.Elements), specOf(option), `{"v": `+value+`}`)...)
	}
	return samples
}

func textsFor(kind argspec.Type, texts ...string) (samples []sample) {
	for _, text := range texts {
		encoded, _ := json.Marshal(text)
		samples = append(samples, valuesFor(argspec.Option{Type: kind}, string(encoded))...)
	}
	return samples
}

func specOf(options ...argspec.Option) argspec.Spec {
	return argspec.Spec{Options: options}
}

func recent(samples []sample) []sample {
	for i := range samples {
		samples[i].recent = true
	}
	return samples
}

func alsoSecret(samples []sample, secrets ...string) []sample {
	for i := range samples {
		samples[i].moreSecrets = secrets
	}
	return samples
}

package module

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// counter is a module whose server is a number, which it raises to a goal one step at a time.
type counter struct {
	goal          int
	password, url string

	value   int
	missing error
	// spoil, if set, is called in place of each step, which goes ahead if it returns nil.
	spoil func(context.Context) error
}

func (c *counter) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "goal", Into: &c.goal}, {Name: "password", Into: &c.password, Secret: true}, {Name: "url", Into: &c.url},
	}}
}

func (c *counter) Run(ctx context.Context, run *Run) error { return Converge(ctx, run, c) }
func (c *counter) String() string                          { return "counter" }
func (c *counter) Locks() []string                         { return nil }
func (c *counter) Observe(context.Context) (int, error)    { return c.value, nil }

func (c *counter) Plan(have int) (plan Plan, err error) {
	if c.missing != nil {
		plan.Missing = []error{c.missing}
	}
	for n := have; n < c.goal; n++ {
		plan.Add("raise", func(ctx context.Context) (err error) {
			if c.spoil != nil {
				err = c.spoil(ctx)
			}
			if err == nil {
				c.value++
			}
			return err
		}, Changed(n, n+1, "dial", "value"))
	}
	plan.Predicted = Data{"value": c.goal}
	return plan, nil
}

func (c *counter) Report(_ context.Context, outcome Outcome[int]) (Data, error) {
	return Data{"value": outcome.Now}, nil
}

func (c *counter) executeIn(ctx context.Context, t *testing.T, input string) (result map[string]any) {
	var output bytes.Buffer
	ok := Execute(ctx, []Module{{Name: "counter", New: func() Task { return c }}}, "counter", strings.NewReader(input), &output)
	require.NoError(t, json.Unmarshal(output.Bytes(), &result), "not exactly one result")
	require.Equal(t, !ok, result["failed"] == true)
	return result
}

func (c *counter) execute(t *testing.T, input string) map[string]any {
	return c.executeIn(t.Context(), t, input)
}

func TestCheckModeGivesTheResultOfARealRun(t *testing.T) {
	c := new(counter)
	predicted := c.execute(t, `{"goal": 2, "_ansible_diff": true, "_ansible_check_mode": true}`)
	assert.Zero(t, c.value)
	assert.Equal(t, predicted, c.execute(t, `{"goal": "2", "_ansible_diff": true}`))
	assert.Equal(t, 2, c.value)
	diff, _ := json.Marshal(predicted["diff"])
	assert.JSONEq(t, `{"before": {"dial": {"value": 0}}, "after": {"dial": {"value": 2}}}`, string(diff))

	again := c.execute(t, `{"goal": 2}`)
	assert.Equal(t, false, again["changed"])
	assert.Equal(t, []any{}, again["actions"])
	assert.NotContains(t, again, "diff")
}

func TestFailureIsHonestAboutChange(t *testing.T) {
	cause := errors.New("no")
	for _, c := range []struct {
		err     error
		changed bool
	}{{cause, true}, {Refused(cause), false}, {Partial(Refused(cause)), true}} {
		result := (&counter{spoil: func(context.Context) error { return c.err }}).execute(t, `{"goal": 1}`)
		assert.Equal(t, c.changed, result["changed"])
		assert.Equal(t, "counter: raise: no", result["msg"])
	}

	c := new(counter)
	c.spoil = func(context.Context) error { return map[int]error{1: Refused(cause)}[c.value] }
	result := c.execute(t, `{"goal": 3}`)
	assert.Equal(t, true, result["changed"])
	assert.Equal(t, "counter: raise: no (already done: raise)", result["msg"])
}

func TestConflictPlansAgain(t *testing.T) {
	c := new(counter)
	c.spoil = func(context.Context) error {
		c.value, c.spoil = 2, nil
		return Conflict(errors.New("stale"))
	}
	assert.Equal(t, []any{"raise"}, c.execute(t, `{"goal": 3}`)["actions"])
	assert.Equal(t, 3, c.value)
}

func TestMissingDependency(t *testing.T) {
	c := &counter{missing: errors.New("no battery")}
	assert.Equal(t, "counter: no battery", c.execute(t, `{"goal": 1}`)["msg"])
	assert.Zero(t, c.value)
	predicted := c.execute(t, `{"_ansible_check_mode": true, "goal": 0}`)
	assert.Equal(t, true, predicted["changed"])
	assert.Contains(t, predicted["warnings"].([]any)[0], "no battery")
}

func TestPanicIsAnOrdinaryFailureWithoutSecrets(t *testing.T) {
	c := new(counter)
	c.spoil = func(context.Context) error { panic("bad\n" + c.password + " at " + c.url) }
	result := c.execute(t, `{"goal": 1, "password": "hunter2", "url": "https://me:p%40ss@host:8443/x"}`)
	assert.Contains(t, result["msg"], "please report it: bad; ******** at https://me:********@host:8443/x")
	assert.Equal(t, true, result["changed"])
	assert.Equal(t, maskedValue, result["invocation"].(map[string]any)["module_args"].(map[string]any)["password"])
}

func TestSignalGivesAResultEvenIfAStepHangs(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	c := &counter{spoil: func(context.Context) error {
		cancel(errors.New("stopped"))
		<-t.Context().Done()
		return errors.New("too late")
	}}
	result := c.executeIn(ctx, t, `{"goal": 1}`)
	assert.Equal(t, "counter: stopped", result["msg"])
	assert.Equal(t, true, result["changed"])
}

func TestMasking(t *testing.T) {
	masked := newMasker([]string{`a"b c`, "1234", "", "12345"}, nil).mask([]any{
		`a"b c`, `said "a\"b c"`, "?p=a%22b+c", json.Number("912349"), json.Number("7"), "x12345x", map[string]any{"1234": true},
	})
	assert.Equal(t, []any{
		maskedValue, `said "********"`, "?p=********", maskedValue, json.Number("7"), "x********x", map[string]any{"1234": true},
	}, masked)
	assert.Empty(t, urlSecrets([]any{"https://host:8443/a@b", "qemu+ssh://root@host/system", "see https://a:b@c"}))
}

func TestBadRequests(t *testing.T) {
	for input, msg := range map[string]string{
		``:                                     "not one JSON object",
		`{} {}`:                                "not one JSON object",
		`{"_ansible_module_name": "a.b.nope"}`: `no module named "nope"`,
		`{"gaol": 1}`:                          "Unsupported parameters",
		`{"url": ` + strings.Repeat("[", 1e6):  "nest deeper than 64",
		`{"url": [` + strings.Repeat("0,", MaxValues): "more than 1048576 values",
		strings.Repeat(" ", MaxArgumentBytes+1):       "exceed 16 MiB",
	} {
		assert.Contains(t, new(counter).execute(t, input)["msg"], msg)
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"password": "\ud800", "url": "a://b:c@"}`, `{"ANSIBLE_MODULE_ARGS": {"url": [[1e999]]}}`, "null", "\ufeff{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var output bytes.Buffer
		Execute(t.Context(), []Module{{Name: "idle", New: func() Task { return new(idle) }}}, "idle", strings.NewReader(input), &output)
		require.True(t, json.Valid(output.Bytes()))
		require.NotContains(t, output.String(), "internal error")
	})
}

type idle struct{ counter }

func (*idle) Run(context.Context, *Run) error { return nil }

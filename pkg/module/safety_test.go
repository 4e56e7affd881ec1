package module

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// drawer is a module whose plan and report the test supplies.
type drawer struct {
	plan   func(*Plan, func(context.Context) error)
	report Data
	writes int
}

func (d *drawer) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "room", Aliases: []string{"place"}, Selects: "write hall"},
		{Name: "label"}, {Name: "weight", AnyScalar: true}, {Name: "lit", Choices: []any{"yes", "no"}},
		{Name: "tags", Type: argspec.List, Elements: argspec.Str}, {Name: "pin", Secret: true},
		{Name: "notes", Type: argspec.Dict}, {Name: "config", Type: argspec.Dict, TakesMasks: true},
		{Name: "boxes", Type: argspec.List, Sub: &argspec.Spec{Options: []argspec.Option{{Name: "label"}}}},
		RevealOption(),
	}}
}

func (d *drawer) Run(ctx context.Context, run *Run) error            { return Converge(ctx, run, d) }
func (d *drawer) String() string                                     { return "drawer" }
func (d *drawer) Locks() []string                                    { return nil }
func (d *drawer) Observe(context.Context) (int, error)               { return 0, nil }
func (d *drawer) Report(context.Context, Outcome[int]) (Data, error) { return d.report, nil }

func (d *drawer) Plan(int) (plan Plan, err error) {
	if d.plan != nil {
		d.plan(&plan, func(context.Context) error { d.writes++; return nil })
	}
	return plan, nil
}

func (d *drawer) execute(t *testing.T, options string) (result map[string]any, text string) {
	var output bytes.Buffer
	input := strings.NewReader(`{` + options + `, "_ansible_diff": true}`)
	Execute(t.Context(), []Module{{Name: "drawer", New: func() Task { return d }}}, "drawer", input, &output)
	require.NoError(t, json.Unmarshal(output.Bytes(), &result))
	return result, output.String()
}

func TestWhatIsInUseIsRefusedUnlessForceMayGoAhead(t *testing.T) {
	use := Use{Users: []User{{Label: "b"}, {Label: "a"}, {Label: "b"}}, Remedy: "empty it", Forced: true}
	d := &drawer{plan: func(plan *Plan, write func(context.Context) error) {
		plan.InUse(use)
		plan.Destroy("burn", write)
	}}
	result, _ := d.execute(t, `"label": "x"`)
	assert.Equal(t, "drawer: it is in use by a, b; empty it", result["msg"])
	assert.Equal(t, false, result["changed"])

	use.Forcible, use.Forced = true, false
	result, _ = d.execute(t, `"label": "x"`)
	assert.Equal(t, "drawer: it is in use by a, b; empty it, or set force: true", result["msg"])
	result, _ = d.execute(t, `"_ansible_check_mode": true`)
	assert.NotContains(t, result, "failed")
	assert.Equal(t, []any{"burn"}, result["actions"])
	assert.Contains(t, result["warnings"].([]any)[0], "in use by a, b")
	assert.Zero(t, d.writes)

	use.Forced = true
	result, _ = d.execute(t, `"label": "x"`)
	assert.Equal(t, []any{"drawer: it is in use by a, b, but force is set"}, result["warnings"])
	assert.Equal(t, 1, d.writes)
}

func TestOnlyADestructivePlanRefusesABlankSelector(t *testing.T) {
	for _, blank := range []string{`"room": ""`, `"room": " \n"`, `"room": null`, `"place": ""`, `"room": "", "_ansible_check_mode": true`} {
		d := &drawer{plan: func(plan *Plan, write func(context.Context) error) { plan.Destroy("burn", write) }}
		result, _ := d.execute(t, blank)
		assert.Regexp(t, "room is blank.*write hall", result["msg"], blank)
		assert.Zero(t, d.writes)

		result, _ = d.execute(t, `"label": "no room is given"`)
		assert.Equal(t, true, result["changed"])
		d.plan = func(plan *Plan, write func(context.Context) error) { plan.Add("fill", write) }
		result, _ = d.execute(t, blank)
		assert.Equal(t, []any{"fill"}, result["actions"])
	}
}

func TestZeroIsABlankNumber(t *testing.T) {
	assert.True(t, isBlank("0", true, 0))
	assert.False(t, isBlank("0", true, "0"))
	assert.False(t, isBlank(nil, false, nil))
}

func TestValuesThatChangedTheirMeaningAreRefused(t *testing.T) {
	for options, refusal := range map[string]string{
		`"label": 1.1`:        "label takes text, but YAML read it as the number 1.1",
		`"label": false`:      "label takes text, but YAML read it as the boolean False",
		`"label": ["prod"]`:   "label takes text, but got a list",
		`"tags": ["a", 22.1]`: "tags takes text",
		`"boxes": [{"label": "a"}, {"label": 2.0}]`:       "boxes.label takes text",
		`"label": "********uction"`:                       "label: it holds a placeholder",
		`"label": "` + maskedValue + `"`:                  "label: it holds a placeholder",
		`"notes": {"a": [{"b": "(hidden)"}]}`:             "notes.a.b: it holds a placeholder",
		`"boxes": [{"label": "https://me:********@h"}]`:   "boxes.label: it holds a placeholder",
		`"label": 7, "weight": 1.5, "lit": true`:          "",
		`"label": "1.10", "notes": {"a": 1.5}`:            "",
		`"label": "(hidden)"`:                             "",
		`"label": "**************** banner *** ********"`: "label: it holds a placeholder",
		`"label": "**************** banner ***"`:          "",
		`"config": {"a": "********"}`:                     "",
	} {
		result, _ := new(drawer).execute(t, options)
		if refusal == "" {
			assert.NotContains(t, result, "failed", options)
		} else {
			assert.Contains(t, result["msg"], refusal, options)
		}
	}
	_, text := new(drawer).execute(t, `"pin": 1234.5`)
	assert.Contains(t, text, "pin takes text")
	assert.NotContains(t, text, "1234")
}

func TestKeep(t *testing.T) {
	for _, c := range []struct{ wanted, stored, kept string }{
		{"new", "old", "new"}, {Hidden, "old", "old"}, {maskedValue, "old", "old"}, {"********", "old", "old"},
		{"********uction", "production", "production"}, {"a.(********)\n********", "a.(x)\ny\nz", "a.(x)\ny\nz"},
		{"my ******** text", "my ******** text", "my ******** text"},
		{Hidden, "", ""}, {HiddenChanged, "old", ""}, {"********uction", "staging", ""}, {"https://me:********@new", "https://me:pw@old", ""},
	} {
		kept, err := Keep(c.wanted, c.stored)
		assert.Equal(t, c.kept, kept, c)
		assert.Equal(t, c.kept == "", err != nil, c)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"from https://me:p@ss@host/a and rbd://x:y@z":                      "from https://me:********@host/a and rbd://x:********@z",
		"https://gh_token@host/repo":                                       "https://********@host/repo",
		"https://host/a?x=1&access_token=abc&y=2":                          "https://host/a?x=1&access_token=********&y=2",
		`<graphics passwd='a b' port="1" Password = "c"/>`:                 `<graphics passwd='********' port="1" Password = "********"/>`,
		"-spice port=1,password=abc,x=1":                                   "-spice port=1,password=********,x=1",
		`{"user": "me", "api_token": "a\"b", "n": 1}`:                      `{"user": "me", "api_token": "********", "n": 1}`,
		"ENV=DB_PASSWORD=abc":                                              "ENV=DB_PASSWORD=********",
		"<arg value='password=abc'/>":                                      "<arg value='password=********'/>",
		"-----BEGIN EC PRIVATE KEY-----\nab\n-----END EC PRIVATE KEY-----": "-----BEGIN EC PRIVATE KEY-----********-----END EC PRIVATE KEY-----",
		"qemu+ssh://root@host/system https://host:8443/a@b":                "",
		"bypass=1 key=value passwd='' <secret type='ceph'/>":               "",
	} {
		if want == "" {
			want = text
		}
		require.Equal(t, want, Redact(text))
		kept, err := Keep(want, text)
		require.NoError(t, err)
		assert.Equal(t, text, kept)
	}
}

func TestSecretNames(t *testing.T) {
	for _, name := range []string{
		"user.DB_PASSWORD", "cipassword", "acme.eab.hmac", "instances.tpm.platform_key", "AWS_SECRET_ACCESS_KEY", "apiKey", "db-pass", "token2",
	} {
		assert.True(t, IsSecretName(name), name)
	}
	for _, name := range []string{"", "key", "ssh_key", "passthrough", "bypass", "security.secureboot", "token_id", "user.keyboard"} {
		assert.False(t, IsSecretName(name), name)
	}
}

func TestRevealShowsAllButTheTasksOwnSecrets(t *testing.T) {
	d := &drawer{
		plan: func(plan *Plan, write func(context.Context) error) {
			plan.Add("edit", write, Changed("old1", "new2", "key").Hide())
		},
		report: Data{"source": "https://me:stored3@host", "echo": "pin4", "distribution": "debian"},
	}
	const options = `"pin": "pin4", "label": "https://me:debian@host", "notes": {"deep": [{"Token": "given5"}]}`
	result, text := d.execute(t, options)
	assert.NotRegexp(t, "old1|new2|stored3|pin4|given5|:debian@", text)
	assert.Equal(t, "debian", result["distribution"], "a URL's password is no secret outside a URL")

	_, text = d.execute(t, options+`, "reveal": true`)
	assert.Regexp(t, "old1.*stored3", text)
	assert.Contains(t, text, "new2")
	assert.NotRegexp(t, "pin4|given5|:debian@", text)
}

// Whatever masking makes of a text must be recognised when it comes back, so that it is never stored.
func FuzzMaskedTextIsKnownAgain(f *testing.F) {
	f.Add("**prod** and prodprod", "prod")
	f.Add("a://b:c*@d *password=*x*", "*")
	f.Fuzz(func(t *testing.T, text, secret string) {
		if text = strings.ToValidUTF8(text, "?"); len(text) > 200 {
			return
		}
		if masked := newMasker([]string{strings.ToValidUTF8(secret, "?")}, nil).maskText(text); masked != text {
			require.True(t, IsMasked(masked), "%q became %q", text, masked)
			kept, err := Keep(masked, text)
			require.NoError(t, err, "%q became %q", text, masked)
			require.Equal(t, text, kept)
		}
	})
}

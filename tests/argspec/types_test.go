package argspec_test

import (
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// typeSamples gives every kind of JSON value to every type, alone and as a list's element.
func typeSamples() (samples []sample) {
	values := []string{
		`0`, `1`, `2`, `1.5`, `0.1`, `9007199254740993`, `""`, `"1"`, `"text"`, `"a,b"`, `"a=b"`, `"é ✓ 😀"`,
		`[]`, `["a", 1, 2.5, true, null]`, `[["it's"], {"k": "\"q\" 'r'\n\u0000\u007f\u00a0\u200b"}]`,
		`{}`, `{"a": 1, "b": {"c": [1.0, false]}, "é": "😀"}`,
	}
	wholeFloats := []string{`0.0`, `-0.0`, `1.0`, `1e3`, `1e15`, `1e16`}
	signed := []string{`-1`, `-0`, `0.0001`, `0.00001`, `-1.5e-7`}
	for _, kind := range []argspec.Type{
		argspec.Str, argspec.Bool, argspec.Int, argspec.Float, argspec.List, argspec.Dict,
		argspec.Path, argspec.Raw, argspec.JSON, argspec.Bytes, argspec.Bits,
	} {
		option := argspec.Option{Type: kind}
		list := argspec.Option{Type: argspec.List, Elements: kind}
		samples = slices.Concat(samples,
			valuesFor(option, values...), valuesFor(option, `null`),
			valuesFor(list, `[]`, `[1, "0"]`, `"1,0"`, `1`, `["a=b", {"c": 1}]`, `[[1]]`, `{}`),
			recent(valuesFor(list, `[null]`)),
			recent(valuesFor(argspec.Option{Type: kind, Required: true}, `null`)),
			recent(valuesFor(argspec.Option{Type: kind, Default: "1"}, `null`)),
			tasks("default", specOf(argspec.Option{Name: "v", Type: kind, Default: "1"}), `{}`),
		)
		numbers := valuesFor(option, slices.Concat(wholeFloats, signed)...)
		if kind == argspec.Int || kind == argspec.Bytes || kind == argspec.Bits {
			numbers = recent(numbers)
		}
		samples = append(samples, numbers...)
		if kind != argspec.Int {
			samples = append(samples, valuesFor(option, `true`, `false`)...)
		}
	}
	return samples
}

func textSamples() []sample {
	sizes := []string{"10", "10K", "10k", "1.5G", ".5M", "2.5", "3.5", "10 MB", "10 Mb", "1B", "1b", "7E", "0Z", "1T ", "K", "-1K", "1X"}
	oddSizes := []string{"10mb", "1 kilobyte", "1 Kilobit", "2 byte", "2bit", "2 bytes", "1BB", "1.", "1.2.3", " 1K", "1K 2", "1,000", "1e3"}
	return slices.Concat(
		textsFor(argspec.Bool, "y", "Yes", " ON ", "TRUE", "t", "n", "No", "off\n", "0", "False", "F", "2", "1.0", "maybe", "none"),
		textsFor(argspec.Int, "010", "1_000", " 7 ", "+7", "-7", "7\n", "0x10", "0o7", "1 000", "--1", "1.5", "１２", "٤٢", "nan",
			"9223372036854775807", "-9223372036854775808", ".", "e3", "1e", "1e-1", "-"),
		recent(textsFor(argspec.Int, "1.0", "1.", ".0", "1e3", "1E+3", "1.50e2", "100e-2", "0e99", "_1", "1__0", "1_", "-0.0", "inf")),
		textsFor(argspec.Float, "1", " 1.5 ", "1e3", "1E-3", ".5", "5.", "+1", "-0", "1_0.5", "1__0", "_1", "1_.5", "0x1p2", "1,5", "１.５", "1e-999"),
		textsFor(argspec.List, "a, b", ",", "a,,b,", "[1, 2]", " "),
		textsFor(argspec.JSON, ` {"b":1} `, "not json\n"),
		textsFor(argspec.Path, "~", "~/", "~/a", "a/~", "~root", "~root/a", "~no-such-user/a", "$SAMPLE_WORD/a", "${SAMPLE_WORD}s",
			"$SAMPLE_WORDs", "$SAMPLE_UNSET", "${SAMPLE_UNSET}", "a$SAMPLE_EMPTY/b", "$", "$$SAMPLE_WORD", "${}", "${SAMPLE_WORD",
			"$SAMPLE_TILDE/a", "$SAMPLE_WORD$SAMPLE_NUMBER", "$SAMPLE_WORDé"),
		textsFor(argspec.Bytes, sizes...), textsFor(argspec.Bits, sizes...),
		recent(textsFor(argspec.Bytes, oddSizes...)), recent(textsFor(argspec.Bits, oddSizes...)),
		dictSamples(),
	)
}

func dictSamples() []sample {
	return slices.Concat(
		textsFor(argspec.Dict, `{}`, `{"a": 1.0, "b": [true, null], "c": {"d": 9007199254740993}}`, `{"a": 1, "a": 2}`,
			`{"a": "\u00e9\ud83d\ude00\/"}`, "{\"a\": 1}\n", ` {"a": 1}`, `{"a": 1} x`, `{"a": 1}}`, `{"a": 1`, `{a: 1}`, `{`, `[1]`),
		textsFor(argspec.Dict, `{'a': 1}`, `{'a': True, 'b': False, 'c': None}`, `{'a': true}`, `{'a': Trueish}`, `{"a": 1,}`, `{,}`,
			`{'a': 1,,}`, `{'a' 1}`, `{'a': }`, `{'a': 1 'b': 2}`, `{'a': [1, 2,], 'b': (1, 2), 'c': (1), 'd': (1,), 'e': ()}`,
			`{'a': [1 2]}`, `{'a': (1]}`, `{1: 'a', 2.5: 'b'}`, `{True: 1}`, `{None: 1}`, `{[1]: 2}`,
			"{'a': 1, # why\n 'b': \\\n 2}", `{'a': 1} # why`, `{'a': f(1)}`, `{'a': 1 + 1}`, `{'a': name}`),
		textsFor(argspec.Dict, `{'a': -1, 'b': +2, 'c': - 3, 'd': -0, 'e': -0.0}`, `{'a': 0x1F, 'b': 0o17, 'c': 0b11, 'd': 1_000, 'e': 0x_f}`,
			`{'a': 1., 'b': .5, 'c': 1e3, 'd': 1E-3, 'e': 00, 'f': 01.5}`, `{'a': 010}`, `{'a': 1__0}`, `{'a': --1}`, `{'a': -'x'}`,
			`{'a': 0x}`, `{'a': 1e}`, `{'a': .}`, `{'a': 1.2.3}`, `{'a': 123456789012345678901234567890}`),
		textsFor(argspec.Dict, `{u'a': U"b"}`, `{'a': 'it\'s', 'b': "it's"}`, `{'a': 'x' "y"  'z'}`, `{'a': ''}`, `{'a': r'\n\''}`,
			`{'a': '\n\t\r\a\b\f\v\\\"'}`, `{'a': '\x41\xe9\u2713\U0001F600\101\0\777'}`, `{'a': '\d\é'}`, `{'a': '\x4'}`, `{'a': '\U00110000'}`,
			"{'a': '''x\n'y'z'''}", "{'a': 'x\ny'}", "{'a': 'x\\\ny'}", `{'a': 'x}`, `{'a': 'x\`, `{'a': f'x'}`, `{'a': '#', 'é': '😀'}`),
		textsFor(argspec.Dict, `a=1 b=2`, `a=1,b=2`, ` a=1, b=2 `, `a=`, `=`, `a==b`, `a=1 a=2`, `a="x y" b='p,q'`, `a="it's"`, `a=x\ y`,
			`a=\"`, `a='x\'y'`, `"a b"=c`, `a="open end`, `a=x\`, `a=1 "" b=2`, "a=1\tb=2", "a=1\nb=2", `é=✓`, `a={"b":1}`),
		recent(textsFor(argspec.Dict, `a=1 b`, `a = 1`, `a=x,y`, `{1, 2}`, `{'a': 1}, {'b': 2}`)),
	)
}

func choiceSamples() []sample {
	choose := func(kind argspec.Type, choices ...any) argspec.Option {
		return argspec.Option{Type: kind, Choices: choices}
	}
	numbers := choose(argspec.List, 1, 2)
	numbers.Elements = argspec.Int
	return slices.Concat(
		valuesFor(choose(argspec.Str, "started", "stopped"), `"started"`, `"Started"`, `"startd"`, `""`, `null`, `1`, `true`, `["started"]`),
		valuesFor(choose(argspec.Str, "yes", "no", "auto"), `true`, `false`, `"True"`, `"true"`, `"auto"`),
		valuesFor(choose(argspec.Str, "yes", "on", "off"), `true`, `false`),
		valuesFor(choose(argspec.Str, "True", "yes"), `true`, `false`),
		valuesFor(choose(argspec.Str, "0", "1"), `true`, `false`, `1`, `1.0`),
		valuesFor(choose(argspec.Int, 1, 2), `1`, `"2"`, `3`, `"x"`),
		valuesFor(choose(argspec.Float, 1, 2.5), `1`, `"2.5"`, `3`),
		valuesFor(choose(argspec.Raw, 1, "a"), `1.0`, `true`, `"1"`, `["a", 1]`, `{"a": 1}`),
		valuesFor(choose(argspec.List, "a", "b"), `"a,b"`, `"a, b"`, `[]`, `["c", "a", "d"]`, `""`),
		valuesFor(numbers, `"1,2"`, `["1"]`),
		recent(valuesFor(numbers, `[3]`)),
	)
}

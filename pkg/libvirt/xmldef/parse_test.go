package xmldef

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseSaysWhereAndWhy(t *testing.T) {
	for text, cause := range map[string]string{
		"<a>\n<b>\n</a>":                       "line 3: </a> comes where <b> of line 2 must be closed",
		"<a>\r\n<b/>\r\n<c>":                   "line 3: <c> is never closed",
		"<a>\n<b c=1/></a>":                    "line 2: unquoted or missing attribute value",
		"<a>\n\n<b c='x & y'/></a>":            "line 3: invalid character entity",
		"<a>\n<b c='1' c='2'/></a>":            "line 2: <b> has the attribute c twice",
		"<a>\n<x:b/></a>":                      "line 2: the prefix of <x:b> is not declared",
		"<a>\n<b x:c='1'/></a>":                "line 2: the prefix of x:c in <b> is not declared",
		"<a>\n<:b/></a>":                       "line 2: a name begins or ends with a colon",
		"<a :0b='1'/>":                         "line 1: a name begins or ends with a colon",
		"<a/>\n<a/>":                           "line 2: <a> is a second root element",
		"<a/>\n\nrest":                         "line 3: there is text outside the root element",
		"</a>":                                 "line 1: </a> closes nothing",
		"<nope":                                "line 1: it ends in the middle",
		"<!-- only this -->":                   "holds no element",
		"<a>&secret;</a>":                      "invalid character entity;",
		"<!DOCTYPE a [<!ENTITY e 'x'>]><a/>":   "entities and other declarations are not supported",
		"\xff\xfe<\x00a\x00/\x00>\x00":         "UTF-16",
		"<b/>":                                 "is a <b>, where <a> is needed",
		"<a xmlns='urn:x'/>":                   "remove its xmlns",
		" \n":                                  "empty",
		"/etc/libvirt/net.xml\n":               "lookup('template', '/etc/libvirt/net.xml')",
		strings.Repeat("<a>", MaxDepth+1):      "nests deeper than 64",
		strings.Repeat(" ", MaxBytes) + "<a/>": "exceeds 4 MiB",
		"<a>" + strings.Repeat("<b/>", MaxElements): "more than 200000 elements",
	} {
		_, err := Parse(text, "a")
		assert.ErrorContains(t, err, cause, text[:min(len(text), 60)])
	}
}

func TestParseGivesOneResultHoweverItIsSaved(t *testing.T) {
	const clean = `<a b="1 2"><c>x &amp; y</c><d/></a>`
	for _, text := range []string{
		clean,
		"\ufeff" + clean,
		"\n  <?xml version='1.0' encoding='windows-1252'?>\r\n<!DOCTYPE a>\r\n" + clean + "\r\n",
		"<!-- one -->\n<a b='1\n2'>\n\t<c>x<!-- two --> <![CDATA[&]]> y</c>\n\t<d> </d>\n</a><!-- three -->",
	} {
		root, err := Parse(text, "a")
		require.NoError(t, err, text)
		assert.Equal(t, clean, Format(root))
	}
}

func TestSpellings(t *testing.T) {
	assert.Equal(t, "10", Number("010"))
	assert.Equal(t, "8", CNumber("010"))
	assert.Equal(t, "31", CNumber("0x1F"))
	assert.Equal(t, "52:54:00:0a:0b:01", MAC("52:54:0:A:b:1"))
	assert.Equal(t, "0a1b2c3d-4e5f-4071-8293-a4b5c6d7e8f9", UUID(" 0A1B2C3D4E5F40718293A4B5C6D7E8F9\n"))
	for given, spelt := range map[string]string{"10.0.0.010": "10.0.0.8", "10.1": "10.0.0.1", "FD00:0::01": "fd00::1", "10.0.0.256": "10.0.0.256"} {
		assert.Equal(t, spelt, IP(given))
	}
	for _, spell := range []func(string) string{Number, CNumber, MAC, UUID, IP} {
		assert.Equal(t, "Bad", spell("Bad"))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"<a/>", "<a><b c='1'>x<d/>y</b><b/></a>", "<a xmlns:p='urn:p'><p:b p:c='&#10;'><![CDATA[<]]>&#13;x</p:b></a>", "<a><b xmlns='u'/></a", "\ufeff<?xml?><a/>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root, err := Parse(text, "a")
		if err != nil {
			assert.NotContains(t, err.Error(), "\n")
			return
		}
		again, err := Parse(Format(root), "a")
		require.NoError(t, err)
		rule := Anything(Removed)
		assert.Empty(t, Changes(rule.Read(root), rule.Read(again)))
		assert.Equal(t, rule.Read(root).Fingerprint(), rule.Read(again).Fingerprint())
	})
}

func TestWhiteSpaceThatIsNoPartOfAValue(t *testing.T) {
	root, err := Parse("<pool><name>\r\n  a b\r\n</name><title>\n a\n</title><target><path>/srv/a\n  </path></target></pool>", "pool")
	require.NoError(t, err)
	assert.Equal(t, []string{"a b", "a", "/srv/a"}, []string{Text(root, "name"), Text(root, "title"), Text(root, "target/path")})
	assert.Equal(t, "52:54:00:0a:0b:0c", MAC("52:54:00:0A:0B:0C "))
}

package xmldef

import (
	"slices"
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parsed(t *testing.T, read func(string, ...string) (*etree.Element, error), text string) *etree.Element {
	root, err := read(text, "a")
	require.NoError(t, err, text)
	return root
}

func TestValuesAreTrimmedAndFreeTextIsNot(t *testing.T) {
	root := parsed(t, Parse, "<a><name>k </name><os><kernel>\r\n\t/a b\r\n</kernel></os><mode>\u00a00700</mode><b>\u00a0</b></a>")
	assert.Equal(t, "<a><name>k</name><os><kernel>/a b</kernel></os><mode>0700</mode><b/></a>", Format(root))
	const free = "<a><description> x\n</description><os><cmdline> x </cmdline><initarg> </initarg><initenv>x </initenv></os>" +
		`<sysinfo><entry>x </entry></sysinfo><metadata><name> x <b/> y</name></metadata><p:b xmlns:p="urn:p"> x <p:c> y</p:c></p:b></a>`
	assert.Equal(t, Format(parsed(t, ParseDump, free)), Format(parsed(t, Parse, free)))
}

func TestStoredSpacesDifferUnlessTheXMLHasThem(t *testing.T) {
	const dump = "<a><b>x</b><b>x </b><description> y </description></a>"
	rule, stored := Anything(Removed), parsed(t, ParseDump, dump)
	for text, same := range map[string]bool{
		dump: true,
		"<a><b> x</b><b>x </b><description>y</description></a>": true,
		"<a><b>x</b><b>x</b><description>y</description></a>":   false,
		"<a><b>x</b><b> x</b><description>y</description></a>":  false,
	} {
		wish := parsed(t, Parse, text)
		assert.Equal(t, same, len(KeepSpaces(wish, stored, text)) > 0, text)
		assert.Equal(t, same, Equal(rule.Read(stored), rule.Read(wish)), text)
	}
}

func TestSpacesAroundANameOnlyCountIfAnObjectHasThem(t *testing.T) {
	assert.Equal(t, "k ", Padded("<a><name>k </name></a>", "name"))
	assert.Empty(t, Padded("<a><name>\n k\n</name></a>", "name"))
	for _, c := range []struct {
		existing           []string
		byOption, destroys bool
		meant              string
	}{
		{nil, false, false, "k"}, {nil, false, true, "k"},
		{[]string{"k"}, false, false, "k"}, {[]string{"k"}, false, true, ""}, {[]string{"k"}, true, true, "k"},
		{[]string{"k", "k "}, false, false, "k "}, {[]string{"k", "k "}, false, true, "k "},
		{[]string{"k", "k "}, true, false, "k"}, {[]string{"k", "k "}, true, true, ""},
	} {
		name, err := Naming{"k", "k ", c.byOption, c.destroys}.Resolve(func(name string) (bool, error) { return slices.Contains(c.existing, name), nil })
		if c.meant == "" {
			assert.ErrorContains(t, err, "unclear which", c)
		} else if assert.NoError(t, err, c) {
			assert.Equal(t, c.meant, name, c)
		}
	}
}

func TestStrayTextIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"<a><name>n</name>\n# <forward mode='nat'/>\n</a>":  "line 2: <a> has text beside its elements; write a comment as <!--",
		"<a>\n<!--\n-->\n<b>\n<c/>\n// old\n</b></a>":       "line 6: <b> has text",
		"<a><description>to <b>me</b></description></a>":    "write a plain < as &lt;",
		"<a><cookie>hun<ter2>x<y/></ter2></cookie></a>":     "a secret value has text",
		"<a>\n<description>Caf\xe9</description>\n<b/></a>": "line 2: it seems to be Latin-1",
	} {
		_, err := Parse(text, "a")
		assert.ErrorContains(t, err, cause, text)
	}
	parsed(t, Parse, "<a>\n\u00a0\u00a0<b># x</b>\ufeff\u200b<c/></a>")
}

func TestALostCharacterIsRefusedUnlessItIsStored(t *testing.T) {
	wish := parsed(t, Parse, "<?xml version='1.0' encoding='ISO-8859-1'?><a><description>Caf\ufffd</description></a>")
	assert.ErrorContains(t, CheckEncoding(wish, nil), "in <description>: it seems to be Latin-1")
	assert.NoError(t, CheckEncoding(wish, nil, wish.Copy()))
	assert.ErrorContains(t, CheckEncoding(parsed(t, Parse, "<a><b c='\ufffd'/></a>"), wish), "the attribute c of <b>")
	assert.NoError(t, CheckEncoding(parsed(t, Parse, "<a><!-- Caf\ufffd --><b>Café</b></a>")))
}

package xmldef

import (
	"fmt"
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleRule() *Rule {
	return &Rule{
		Attrs: Attrs{"count": {Omitted: Ignored}},
		Children: Children{
			"uuid":     {Text: &Value{Spell: UUID}, Omitted: Kept},
			"metadata": Metadata(),
			"link":     {Container: true, Attrs: Attrs{"name": {Omitted: Kept}, "stp": {Default: "on"}, "speed": {Default: "1", Omitted: Tolerated}}},
			"item":     {Many: true, Key: By("id"), Attrs: Attrs{"id": {Spell: Number}, "size": {}, "password": {Secret: true}}},
			"step":     {Many: true, Ordered: true, Key: By("id"), Attrs: Attrs{"id": {}}},
			"extras":   Anything(Tolerated),
			"title":    {Text: &Value{}, Since: Version(9, 7, 0)},
		},
	}
}

func document(t *testing.T, children string) *etree.Element {
	root, err := Parse("<a xmlns:p='urn:p'>"+children+"</a>", "a")
	require.NoError(t, err)
	return root
}

func TestChanges(t *testing.T) {
	for _, c := range []struct {
		have, want string
		changes    []string
	}{
		{`<item id='1'/><item id='2'/>`, `<item id='02'/><item id='1'/>`, nil},
		{`<item id='1' size='1'/>`, `<item id='1' size='2'/>`, []string{"item[1]/@size: 1 to 2"}},
		{`<item id='1'/>`, `<item id='2'/>`, []string{"item[2]: <nil> to <item id='2'/>", "item[1]: <item id='1'/> to <nil>"}},
		{`<item id='1'/>`, `<item id='1'/><item id='1'/>`, []string{"item[1]#2: <nil> to <item id='1'/>"}},
		{`<item password='a'/>`, `<item password='b'/>`, []string{"item/@password: a to b, secret"}},
		{``, `<item password='b'/>`, []string{"item: <nil> to <item password='(hidden)'/>", "item/@password: <nil> to b, secret"}},
		{`<step id='a'/><step id='b'/>`, `<step id='b'/><step id='a'/>`, []string{"step (order): [a], [b] to [b], [a]"}},
		{`<uuid>x</uuid><link name='br0' stp='on' speed='5'/>`, ``, nil},
		{`<link name='br0' stp='off'/>`, ``, []string{"link/@stp: off to <nil>"}},
		{`<link speed='5'/>`, `<link speed='1'/>`, []string{"link/@speed: 5 to <nil>"}},
		{`<extras a='1' b='2'><c/></extras>`, `<extras a='3'/>`, []string{"extras/@a: 1 to 3"}},
		{`<metadata><q:n xmlns:q='urn:p'>x</q:n></metadata>`, `<metadata><p:n>x</p:n><p:second/><plain/></metadata>`, nil},
		{`<metadata><p:n>x</p:n></metadata>`, `<metadata><p:n>x </p:n></metadata>`, []string{"metadata/{urn:p}n: x to x "}},
		{`<newer a='1'/>`, `<newer a='2'/>`, []string{"newer/@a: 1 to 2"}},
	} {
		have := sampleRule().Read(document(t, c.have))
		want, _ := sampleRule().ReadWish(document(t, c.want), Version(9, 0, 0), have)
		var changes []string
		for _, change := range Changes(have, want) {
			mark := map[bool]string{true: ", secret"}[change.Secret]
			changes = append(changes, fmt.Sprintf("%s: %v to %v%s", change.Path[0], change.Before, change.After, mark))
		}
		assert.Equal(t, c.changes, changes, "%s to %s", c.have, c.want)
	}
}

func TestReadWishNamesWhatIsDropped(t *testing.T) {
	wish := document(t, `<title>x</title><itme/><itme/><item colour='red'/><link/><link stp='off'/>`)
	_, dropped := sampleRule().ReadWish(wish, Version(9, 0, 0))
	assert.Equal(t, []string{
		"libvirt ignores <title> in the XML: it needs libvirt 9.7.0, and this is 9.0.0",
		"libvirt ignores <itme> in the XML: it is not known there; check its spelling and its place",
		"libvirt ignores the attribute colour of <item> in the XML: it is not known there; check its spelling and its place",
		"libvirt ignores <link> in the XML: it is repeated, and only the first counts",
	}, dropped)

	newer, _ := sampleRule().ReadWish(wish, Version(9, 7, 0))
	assert.Equal(t, "x", newer.Child("title").Content())
	backported, _ := sampleRule().ReadWish(wish, Version(9, 0, 0), sampleRule().Read(document(t, `<title>y</title>`)))
	assert.Equal(t, "x", backported.Child("title").Content())
}

func TestKeep(t *testing.T) {
	have := sampleRule().Read(document(t, `<uuid>u</uuid><link name='br0' stp='off' speed='5'/><item id='1'/>`))
	for given, kept := range map[string]string{
		``:                                 `<uuid>u</uuid><link name="br0"/>`,
		`<link name='br1'/><uuid>v</uuid>`: `<link name="br1"/><uuid>v</uuid>`,
		`<link stp='on'/>`:                 `<link stp="on" name="br0"/><uuid>u</uuid>`,
	} {
		doc := document(t, given)
		want, _ := sampleRule().ReadWish(doc, 0)
		Keep(have, want)
		assert.Equal(t, `<a xmlns:p="urn:p">`+kept+`</a>`, Format(doc))
	}
}

func TestDetachTakesItsPrefixesAlong(t *testing.T) {
	assert.Equal(t, `<b xmlns:p="urn:p"><p:c/></b>`, Format(Detach(document(t, `<b><p:c/></b>`).SelectElement("b"))))
}

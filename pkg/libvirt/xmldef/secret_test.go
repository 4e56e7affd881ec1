package xmldef

import (
	"encoding/base64"
	"errors"
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const withSecrets = `<?xml version='1.0' encoding='latin1'?>
<domain xmlns:q="urn:q">
  <metadata><q:app><q:db_password>SECRET1</q:db_password><q:var name='API_TOKEN' value='SECRET2'/><q:tier>web</q:tier></q:app></metadata>
  <sysinfo type='smbios'><oemStrings><entry>SECRET3</entry><entry>SECRET4</entry></oemStrings></sysinfo>
  <sysinfo type='fwcfg'><entry name='opt/a'>SECRET5</entry></sysinfo>
  <graphics type='vnc' passwd="SECRET6"/>
  <tpm><encryption secret='a-uuid'/></tpm>
  <q:commandline><q:arg value='-object'/><q:arg value='SECRET7'/><q:env name='A' value='SECRET8'/></q:commandline>
</domain>`

func TestConcealMasksOnlySecretsAndUnmaskPutsThemBack(t *testing.T) {
	shown, expected := Conceal(withSecrets), withSecrets
	for _, digit := range "12345678" {
		expected = strings.Replace(expected, "SECRET"+string(digit), mask, 1)
	}
	require.Equal(t, expected, shown)

	stored, err := Parse(withSecrets, "domain")
	require.NoError(t, err)
	wish, err := Parse(shown, "domain")
	require.NoError(t, err)
	resolved, err := Unmask(wish, stored)
	require.NoError(t, err)
	assert.Equal(t, Format(stored), Format(resolved))
	_, err = Unmask(wish, nil)
	require.ErrorIs(t, err, module.ErrPlaceholder)
	assert.EqualError(t, Scrub(errors.New("bad SECRET7 in web"), nil, stored), "bad ******** in web")
}

func TestAMaskNeverTakesItsNeighboursValue(t *testing.T) {
	stored, err := Parse(withSecrets, "domain")
	require.NoError(t, err)
	const entry = "<entry>" + mask + "</entry>"
	for entries, refused := range map[string]bool{
		entry: true, "<entry>new</entry>" + entry + entry: true, entry + entry + "<entry>new</entry>": false,
	} {
		wish, err := Parse(strings.Replace(Conceal(withSecrets), entry+entry, entries, 1), "domain")
		require.NoError(t, err)
		_, err = Unmask(wish, stored)
		assert.Equal(t, refused, err != nil, entries)
	}
}

func TestNoSpellingGetsASecretPastTheMask(t *testing.T) {
	for _, inside := range []string{
		"<graphics a=''passwd\n=\n'>SECRET'/>", "<cookie><![CDATA[SECRET]]>&#x53;ECRET</cookie>", "<!-- the password was SECRET -->",
		"<source protocol='https' query='sv=1&amp;sig=SECRET'/>", "<metadata><password plain='SECRET'/></metadata>",
		"<metadata><var><value>SECRET</value><name>DB_PASSWORD</name></var></metadata>", "<metadata><init user-data='SECRET'/></metadata>",
	} {
		text := "<domain>" + inside + "<title>plain</title></domain>"
		shown := Conceal(text)
		assert.NotContains(t, shown, "ECRET")
		assert.Contains(t, shown, "plain")
	}
	const text = "<domain><name>web</name><devices><graphics type='vnc' passwd='SECRET'/></devices></domain>"
	for _, encoded := range []string{html.EscapeString(text), url.QueryEscape(text), base64.StdEncoding.EncodeToString([]byte(text))} {
		_, err := Parse(encoded, "domain")
		require.Error(t, err)
		assert.NotContains(t, err.Error()+Conceal(encoded), encoded)
	}
}

func TestMalformedXMLShowsNoPieceOfASecret(t *testing.T) {
	for _, inside := range []string{
		"<graphics passwd='a&SECRET'/>", "<graphics passwd=SECRET/>", "<cookie>a<SECRET>b</cookie>", "<cookie>a<1SECRET</cookie>",
	} {
		text := "<domain>" + inside + "</domain>"
		_, err := Parse(text, "domain")
		require.Error(t, err)
		assert.NotContains(t, err.Error()+Conceal(text), "SECRET")
	}
	assert.NotContains(t, Conceal("<domain><!-- <cookie>SECRET</cookie> --></domain>"), "SECRET")
}

package libvirtnet_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestCorpus(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(lab.Root(), "pkg/libvirt/network/testdata/netxml/*.xml"))
	require.NoError(t, err)
	require.Len(t, files, 20)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".xml")
		t.Run(name, func(t *testing.T) {
			n := parallel(t).named(name)
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			task := n.task(args{"state": "inactive", "xml": string(text)})
			delete(task.Args, "name")
			result := n.converges(task, "define")
			assert.Equal(t, name == "defaults" || name == "metadata", result.Warnings() != "", result.Warnings())
			n.unchanged(task.With(args{"xml": n.status().Stored}))
			n.noticesEveryChange()

			// Three need a kernel feature or a device that a test machine may lack.
			if !slices.Contains([]string{"bandwidth", "nat-full", "hostdev"}, name) && (!testing.Short() || name == "dhcp-hosts") {
				n.converges(task.With(args{"state": "present"}), "start")
			}
		})
	}
}

// noticesEveryChange edits the stored definition in one place at a time. libvirtd judges
// whether that is a change, by defining it and dumping the result.
func (n network) noticesEveryChange() {
	// Another test could take a generated name while an edit has freed it.
	original := regexp.MustCompile(`virbr\d+`).ReplaceAllString(n.status().Stored, "br"+strings.ReplaceAll(n.subnet, ".", "-"))
	require.NoError(n.t, n.tryDefine(original))
	edits := singleEdits(n.t, original)
	seed, _ := strconv.ParseUint(os.Getenv("BRISK_SEED"), 10, 64)
	rand.New(rand.NewPCG(seed, 2)).Shuffle(len(edits), func(i, j int) { edits[i], edits[j] = edits[j], edits[i] })
	if testing.Short() {
		edits = edits[:min(len(edits), 8)]
	}
	judged := 0
	for _, edit := range edits {
		if n.tryDefine(edit.xml) != nil {
			continue
		}
		judged++
		verdict := n.status().Stored
		require.NoError(n.t, n.tryDefine(original))
		task := n.task(args{"state": "inactive", "xml": edit.xml, "purge": true})
		result := task.Start(n.t).Result(n.t)
		require.False(n.t, result.Failed(), "%s: %s", edit.name, result.Msg())
		assert.Equal(n.t, meaning(original) != meaning(verdict), result.Changed(), "%s\n%s\n%s\n%s", edit.name, original, verdict, result["diff"])
		if result.Changed() {
			stored := n.status().Stored
			if !strings.Contains(original, "<mac ") { // each of the two got a random one
				verdict, stored = generated.ReplaceAllString(verdict, ""), generated.ReplaceAllString(stored, "")
			}
			assert.Equal(n.t, meaning(verdict), meaning(stored), edit.name)
			assert.False(n.t, task.InCheckMode().OK(n.t).Changed(), "%s does not settle", edit.name)
			require.NoError(n.t, n.tryDefine(original))
		}
	}
	require.Positive(n.t, judged)
}

// explicitDefaults are what libvirt prints if it was given, and does anyway if not.
var explicitDefaults = regexp.MustCompile(` (family='ipv4'|localPtr='no'|localOnly='no'|enable='yes'|forwardPlainNames='yes'|ipv6='no'|` +
	`macTableManager='kernel'|trustGuestRxFilters='no'|metric='1'|prefix='64')|<port (isolated='no'|start='1024' end='65535')/>|<metadata( xmlns:\w+="[^"]*")?/>|\n *`)

func meaning(dump string) string {
	dump = explicitDefaults.ReplaceAllString(dump, "")
	dump = strings.NewReplacer("<nat></nat>", "", "<nat/>", "", "<dns/>", "", "<dns></dns>", "", "netmask='255.255.255.0'", "prefix='24'").Replace(dump)
	return strings.ReplaceAll(dump, "></forward>", "/>")
}

func sortedLines(dump string) []string {
	return slices.Sorted(strings.Lines(regexp.MustCompile(`<forward dev='[^']*'`).ReplaceAllString(dump, "<forward")))
}

type edit struct{ name, xml string }

// singleEdits removes, alters and repeats each element and attribute, except those that a task may leave out.
func singleEdits(t *testing.T, dump string) (edits []edit) {
	doc := etree.NewDocument()
	require.NoError(t, doc.ReadFromString(dump))
	for i, element := range append(doc.FindElements("/network//*"), doc.Root()) {
		add := func(what string, change func(*etree.Element)) {
			edited := doc.Copy()
			change(append(edited.FindElements("/network//*"), edited.Root())[i])
			xml, err := edited.WriteToString()
			require.NoError(t, err)
			edits = append(edits, edit{what + " of " + element.GetPath(), xml})
		}
		if element.Tag == "name" || element.Tag == "uuid" {
			continue
		}
		if element.Tag != "network" && element.Tag != "mac" && element.Tag != "bridge" {
			add("removal", func(e *etree.Element) { e.Parent().RemoveChild(e) })
		}
		if text := strings.TrimSpace(element.Text()); text != "" {
			add("the text", func(e *etree.Element) { e.SetText(altered(text)) })
		}
		for _, attr := range element.Attr {
			if attr.Space == "xmlns" {
				continue
			}
			add("a change to "+attr.Key, func(e *etree.Element) { e.CreateAttr(attr.Key, altered(attr.Value)) })
			if element.Tag == "mac" || element.Tag == "bridge" && attr.Key == "name" {
				continue
			}
			add("removal of "+attr.Key, func(e *etree.Element) { e.RemoveAttr(attr.Key) })
			// Which of two leases or bootps counts depends on the release; see TestWhatLibvirtDropsIsAWarning.
			if !slices.Contains([]string{"network", "lease", "bootp"}, element.Tag) {
				add("a sibling with another "+attr.Key, func(e *etree.Element) {
					sibling := e.Copy()
					sibling.CreateAttr(attr.Key, altered(attr.Value))
					e.Parent().AddChild(sibling)
				})
			}
		}
	}
	return edits
}

func altered(value string) string {
	others := map[string]string{
		"yes": "no", "no": "yes", "on": "off", "off": "on", "nat": "route", "route": "open", "open": "nat", "vepa": "private", "bridge": "vepa",
		"minutes": "hours", "hours": "seconds", "seconds": "minutes", "tcp": "udp", "udp": "tcp", "kernel": "libvirt", "libvirt": "kernel",
		"untagged": "tagged", "255.255.255.0": "255.255.0.0", "24": "23", "64": "63", "65535": "65000",
	}
	if other, ok := others[value]; ok {
		return other
	}
	last := len(value) - 1
	if digit, err := strconv.ParseUint(value[last:], 16, 8); err == nil && !strings.HasPrefix(value, "br") {
		return fmt.Sprint(value[:last], (digit+1)%10)
	}
	return value + "x"
}

func TestWhatLibvirtDropsIsAWarning(t *testing.T) {
	n := parallel(t)
	task := n.present(`<forwad mode='nat'/><mtu size='1400'/><mtu size='9000'/><bridge stpp='off'/>` +
		withDHCP(`<bootp file='first'/><bootp file='second'/><host name='h' ip='NET.5'><lease expiry='5'/><lease expiry='6'/></host>`)).With(args{"state": "inactive"})
	for _, result := range []harness.Result{task.InCheckMode().OK(t), n.converges(task, "define"), task.OK(t)} {
		for _, phrase := range []string{"ignores <forwad>", "ignores <mtu> in the XML: it is repeated", "the attribute stpp of <bridge>"} {
			assert.Contains(t, result.Warnings(), phrase)
		}
	}
}

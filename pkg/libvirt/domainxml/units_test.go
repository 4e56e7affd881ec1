package domainxml

import (
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

func TestASmallMemoryNeedsAUnit(t *testing.T) {
	read := func(inside string) *etree.Element {
		root, err := xmldef.Parse("<domain>"+inside+"</domain>", "domain")
		require.NoError(t, err)
		return root
	}
	for inside, cause := range map[string]string{
		"<memory>2048</memory>":                                          "<memory> is 2048, which without a unit means KiB",
		"<memory>32768</memory>":                                         "<memory> is 32768",
		"<memory units='GiB'>2</memory>":                                 "write unit='GiB'",
		"<memory Unit='MiB'>65536</memory>":                              "the attribute Unit",
		"<memory unit='G'>2</memory><currentMemory>1024</currentMemory>": "<currentMemory> is 1024",
		"<cpu><numa><cell memory='512'/></numa></cpu>":                   "<cpu/numa/cell> is 512",
	} {
		assert.ErrorContains(t, CheckUnits(read(inside), nil), cause)
		assert.ErrorContains(t, CheckUnits(read(inside), read("<memory unit='KiB'>2097152</memory>")), cause)
		assert.NoError(t, CheckUnits(read(inside), read(inside)))
	}
	assert.NoError(t, CheckUnits(read("<memory>2</memory>"), read("<memory unit='KiB'>1024</memory>")))
	for _, inside := range []string{"<memory>33000</memory>", "<memory unit='KiB'>2048</memory>", "<currentMemory>0</currentMemory>"} {
		assert.NoError(t, CheckUnits(read(inside), nil))
	}
}

package seed

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestDifferences(t *testing.T) {
	have := Files{"meta-data": "a: 1\nb: 2\n", "user-data": "#!/bin/sh\n# one\n", "vendor-data": ""}
	want := Files{"meta-data": "{b: 2, a: 1}", "user-data": "#!/bin/sh\n# two\n", "network-config": ""}
	assert.Equal(t, []string{"network-config", "user-data", "vendor-data"}, Differences(have, want))
}

func TestWhatCloudInitWouldIgnore(t *testing.T) {
	files, _, err := FromConfig(map[string]any{"USERDATA": "\ufeff#cloud-config\nhostname: a\n"})
	require.NoError(t, err)
	require.Equal(t, "#cloud-config\nhostname: a\n", files["user-data"])

	// This is what YAML makes of 52:54:00:12:34:56.
	nic := map[string]any{"type": "physical", "mac_address": 41135085296}
	_, _, err = FromConfig(map[string]any{"NETWORK_CONFIG": map[string]any{"config": []any{nic}}})
	require.ErrorContains(t, err, "quote it")
}

func TestFloatsHaveThePointThatCloudInitNeeds(t *testing.T) {
	files, _, err := FromConfig(map[string]any{"METADATA": map[string]any{"large": 1e21}})
	require.NoError(t, err)
	assert.Equal(t, "large: 1.0e+21\n", files["meta-data"])
}

func FuzzTextSurvives(f *testing.F) {
	for _, text := range []string{"", "no", " a\n\tb", "İ", "<<"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("Ansible sends only UTF-8")
		}
		files, _, err := FromConfig(map[string]any{"USERDATA": text, "METADATA": map[string]any{"key": text}})
		require.NoError(t, err)
		image, err := files.Image()
		require.NoError(t, err)
		read, err := Read(image)
		require.NoError(t, err)
		require.Equal(t, files, read)
		var metadata map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(read["meta-data"]), &metadata))
		require.Equal(t, text, metadata["key"])
	})
}

func FuzzReadDamagedImage(f *testing.F) {
	image, err := Files{"user-data": "a", "meta-data": "b"}.Image()
	require.NoError(f, err)
	f.Add(uint16(32768+156), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, at uint16, damage []byte) {
		damaged := bytes.Clone(image)
		copy(damaged[int(at)%len(damaged):], damage)
		if _, err := Read(damaged); err != nil {
			require.ErrorIs(t, err, ErrNotSeed)
		}
	})
}

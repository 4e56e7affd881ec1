package lxd

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func TestSensitiveValuesStayOutOfTheDiff(t *testing.T) {
	changes := ConfigChanges(
		map[string]string{"environment.A": "1", "user.user-data": "same", "limits.cpu": "1"},
		map[string]string{"environment.A": "2", "user.user-data": "same", "bgp.peers.x.password": "p"}, "config")
	assert.Equal(t, []module.Change{
		module.Changed(nil, "p", "config", "bgp.peers.x.password").Hide(),
		module.Changed("1", "2", "config", "environment.A").Hide(),
		module.Changed("1", nil, "config", "limits.cpu"),
	}, changes)
}

func FuzzPathKeepsSegmentsWhole(f *testing.F) {
	for _, seed := range []string{"a?x", "..", "a/b", "#", "%2F", "é \n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parsed, err := url.Parse("http://host" + Query(Path("profiles", name), "project", name))
		require.NoError(t, err)
		segments := strings.Split(parsed.EscapedPath(), "/")
		require.Len(t, segments, 4)
		require.NotContains(t, []string{".", ".."}, segments[3])
		unescaped, _ := url.PathUnescape(segments[3])
		require.Equal(t, name, unescaped)
		require.Equal(t, name, parsed.Query().Get("project"))
	})
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"unix:/a", "unix:///a", "https://[::1]:8443/", "https://h", "http://h", "https://u:p@h:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := parseURL(text); err == nil {
			require.NotEqual(t, at.socket == "", at.host == "")
			require.NotContains(t, at.host, "@")
		}
	})
}

func TestInvocationHidesSensitiveConfiguration(t *testing.T) {
	type tree = map[string]any
	args := tree{"client_cert": "/a.crt", "instances": tree{"a": tree{"config": "environment.A=1"}, "b": tree{"config": tree{"environment.A": 1, "user.a": 1}}}}
	assert.Equal(t, tree{"client_cert": "/a.crt", "instances": tree{
		"a": tree{"config": module.Hidden}, "b": tree{"config": tree{"environment.A": module.Hidden, "user.a": 1}},
	}}, new(Connection).Conceal(args))
	assert.Equal(t, "environment.A=1", args["instances"].(tree)["a"].(tree)["config"], "the task's own arguments must stay")
}

package ansible

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func eachMitogen(t *testing.T, test func(*testing.T, lab.Ansible)) {
	t.Helper()
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) { test(t, ansible.WithMitogen(t)) })
}

func TestMitogenKeywordsLocally(t *testing.T) {
	lab.Slow(t)
	eachMitogen(t, func(t *testing.T, ansible lab.Ansible) { useKeywords(t, ansible, localHost(t)) })
}

func TestMitogenKeywordsOverSSH(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) { useKeywords(t, ansible.WithMitogen(t), sshHost(lab.SSH(t))) })
}

func TestMitogenBecome(t *testing.T) {
	lab.Slow(t)
	eachMitogen(t, func(t *testing.T, ansible lab.Ansible) {
		machine := newAccounts(t)
		play := harness.Play{Ansible: ansible, Mounts: machine.mounts, Text: playOf(idleTask, idleTask), Vars: vars{"ansible_become": true}}
		machine.login(t, "nobody").ok(t, play)
		assertPrivateTo(t, 0, machine.rootHome+"/.cache/brisk-virt")
		assert.NoDirExists(t, machine.nobodyHome+"/.cache")

		play.Vars["ansible_become_user"] = "nobody"
		localHost(t).ok(t, play)
		assertPrivateTo(t, nobody, machine.nobodyHome+"/.cache/brisk-virt")
	})
}

func TestMitogenRunsTheNewBinaryAfterAnUpgrade(t *testing.T) {
	lab.Slow(t)
	eachMitogen(t, func(t *testing.T, ansible lab.Ansible) {
		server, collections := lab.SSH(t), harness.InstallFrom(t, ansible, harness.Tarball(t))
		target, play := sshHost(server), harness.Play{Ansible: ansible, Collections: collections, Text: playOf(idleTask, idleTask, idleTask)}
		target.ok(t, play)
		assert.Equal(t, 1, sessions(t, server), "Mitogen keeps one session for the play")

		// The old binary is replaced by one that passes the cache's checks but would fail the task.
		old := cachedBinary(t, target.cache())
		size := len(readFile(t, old))
		require.NoError(t, os.Truncate(writeFile(t, old, "#!/bin/sh\nexit 1\n", 0o700), int64(size)))
		index := filepath.Join(collections, installedAt, "binaries/index.json")
		writeFile(t, index, regexp.MustCompile(`"build": *"\w+"`).ReplaceAllString(readFile(t, index), `"build": "upgraded"`), 0o644)

		target.ok(t, play)
		upgraded, err := filepath.Glob(target.cache() + "/brisk-virt-upgraded-*")
		require.NoError(t, err)
		assert.Len(t, upgraded, 1)
	})
}

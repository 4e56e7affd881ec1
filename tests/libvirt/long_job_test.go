package libvirt_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// beforeQemuImg has a private daemon run a shell script ahead of each qemu-img.
func (s site) beforeQemuImg(script string) {
	dir := s.Namespace.Dir
	wrapper := write(s.t, filepath.Join(dir, "wrapper"), []byte("#!/bin/sh\n"+script+"\nexec "+dir+"/qemu-img \"$@\"\n"))
	s.Namespace.Run(s.t, "sh", "-ec", `chmod +x "$0"; cp "$1" "$2"; mount --bind "$0" "$1"`, wrapper, lab.Program("qemu-img"), dir)
}

func TestLongJobOutlastsTheAPITimeout(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	p := private(t).pool().started()
	p.beforeQemuImg(`[ "$1" != create ] || sleep 12`)
	p.present("disk", args{"format": "qcow2", "capacity": "1M", "api_timeout": 10}).OK(t)
	assert.Equal(t, "qcow2", imageAt(t, p.path("disk")).Format)
}

// The daemon goes on copying after the module is gone, and the next run has to wait for it.
func TestCloneThatIsKilledHalfWay(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	source, gate := p.put("source"), filepath.Join(p.Namespace.Dir, "gate")
	p.beforeQemuImg(fmt.Sprintf(`if [ "$1" = convert ] && [ ! -e %[1]s ]; then echo half >%[2]s; until [ -e %[1]s ]; do sleep 0.1; done; exit 0; fi`, gate, p.path("copy")))

	task := p.present("copy", args{"clone_source": "source", "format": "qcow2"})
	first := task.Start(t)
	require.Eventually(t, func() bool { return p.files()["copy"] != "" }, 5*time.Minute, 20*time.Millisecond)
	first.Kill()

	// Either call is refused for as long as the copy goes on.
	waits := func(call string) bool { return call == "procedure 83" || call == "procedure 94" }
	proxy := faults.NewProxy(t, faults.Libvirt(p.Libvirtd), nil)
	second := proxy.Route(task).Start(t)
	require.Eventually(t, func() bool { return slices.ContainsFunc(proxy.Calls(), waits) }, time.Minute, 20*time.Millisecond)
	write(t, gate, nil)
	result := second.Result(t)
	require.True(t, result.Changed() && !result.Failed(), result)
	run(t, "qemu-img", "compare", source, p.path("copy"))
	assert.Len(t, p.files(), 2)
}

package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestRandomHistoryOfAFleetOfInstances(t *testing.T) {
	lab.Slow(t)
	onBoth(t, lab.Options{}, func(t *testing.T, s instanceSite) {
		s.run("init busybox theirs", "publish theirs --alias other --compression none")
		listState := s.state
		s.state = func() any {
			state := args{"all": listState(), "acls": s.listing("network-acls")}
			if s.listing("networks")["inner"] != nil {
				state["forwards"] = s.CLI(t, "query", "/1.0/networks/inner/forwards?recursion=1")
			}
			return state
		}
		// LXD 5.0 cannot rebuild.
		images := map[string][]string{lab.KindLXD: {"busybox"}, lab.KindIncus: {"busybox", "busybox", "busybox", "other"}}[s.Kind]
		sources, rebuilt := map[string]string{}, map[string]bool{}
		fleetHistory{
			site: s.site, share: 4, machines: func() []string { return s.names("instances") }, plant: s.plantFile, disturb: s.disturb,
			erases: func(name string) bool { return rebuilt[name] },
			wish: func(random *rand.Rand, listed []string) (args, func()) {
				instances := args{}
				for _, name := range listed {
					source := faults.Pick(random, images...)
					sources[name], rebuilt[name] = source, source != sources[name]
					instances[name] = args{
						"source": source, "state": faults.Pick(random, "started", "stopped"), "restart": faults.Pick(random, "never", "on_change"),
						"config":           args{"limits.kernel.nofile": faults.Pick(random, "", "512", "1024")},
						"override_devices": args{"eth0": args{"network": faults.Pick(random, "inner", "lxdbr0")}},
					}
				}
				port := fmt.Sprint(faults.Pick(random, 80, 443, 8000))
				return args{
					"defaults": args{"force_stop": true, "rebuild": "on_source_change"}, "instances": instances,
					"networks":         args{"inner": args{"config": args{"ipv4.address": "10.96.0.1/24", "ipv6.address": "none", "security.acls": "web"}}},
					"network_acls":     args{"web": args{"ingress": []args{{"action": "allow", "protocol": "tcp", "destination_port": port}}}},
					"network_forwards": args{"192.0.2.1": args{"network": "inner", "ports": []args{{"listen_port": port, "target_address": "10.96.0.5"}}}},
				}, func() { s.assertMatches(instances, port) }
			},
		}.play(t)
	})
}

func (s instanceSite) assertMatches(instances args, port string) {
	found := harness.Result(s.listing("instances"))
	for name, entry := range instances {
		wish := harness.Result(entry.(args))
		assert.Equal(s.t, wish["state"] == "started", found.At(name, "status") == "Running", name)
		assert.Equal(s.t, wish.At("override_devices", "eth0", "network"), found.At(name, "expanded_devices", "eth0", "network"), name)
		limit, _ := found.At(name, "config", "limits.kernel.nofile").(string)
		assert.Equal(s.t, wish.At("config", "limits.kernel.nofile"), limit, name)
	}
	rules := harness.Result(s.listing("network-acls")).At("web", "ingress").([]any)
	require.Len(s.t, rules, 1)
	assert.Equal(s.t, port, rules[0].(args)["destination_port"])
	assert.Equal(s.t, 1, strings.Count(s.CLI(s.t, "network", "forward", "show", "inner", "192.0.2.1"), "listen_port"))
}

// plantFile writes to the pool's folder, since the server's file API shows the old root disk for a while after a rebuild.
func (s instanceSite) plantFile(instance string) faults.Plant {
	bytes, path := faults.KnownBytes(), filepath.Join(s.Dir, "storage-pools/default/containers", instance, "rootfs/root/planted")
	require.NoError(s.t, os.WriteFile(path, []byte(bytes), 0o600))
	return faults.Plant{Bytes: bytes, Read: func() string {
		content, _ := os.ReadFile(path) // A file that is gone reads as empty.
		return string(content)
	}}
}

func (s instanceSite) disturb(random *rand.Rand, instance string) {
	power := "start " + instance
	if harness.Result(s.listing("instances")).At(instance, "status") == "Running" {
		power = "stop --force " + instance
	}
	s.run(faults.Pick(random, power, "config set "+instance+" limits.kernel.nofile=2048",
		"network acl rule add web ingress action=drop protocol=udp destination_port=53", "network forward port add inner 192.0.2.1 udp 53 10.96.0.6"))
}

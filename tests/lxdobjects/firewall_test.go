package lxdobjects_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (s site) acl() thing { return s.thing("network_acl", "network-acls", unique("acl"), nil) }

// forward has an address that no other test has. It is from the range for benchmarks, and only valid inside the server's namespace.
func (s site) forward(network string) thing {
	n := names.Add(1)
	address := fmt.Sprintf("198.18.%d.%d", n/250, n%250+1)
	return thing{s, address, s.track("networks/" + network + "/forwards/" + address), s.task("network_forward", args{"network": network, "listen_address": address})}
}

func list(items ...args) []args { return append([]args{}, items...) }

func TestACLLife(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		acl := s.acl()
		s.CLI(t, "network", "acl", "create", acl.name)
		s.CLI(t, "network", "acl", "rule", "add", acl.name, "ingress", "action=allow", "protocol=tcp", "destination_port=443,80-81", "source=10.0.0.1/32,192.0.2.0/24")
		s.CLI(t, "network", "acl", "rule", "add", acl.name, "ingress", "action=drop", "protocol=icmp6", "icmp_type=128", "source=2001:db8::1")
		web := args{"action": "allow", "protocol": "TCP", "destination_port": []any{80, 81, 443}, "source": "192.0.2.0/24, 10.0.0.1"}
		ping := args{"action": "drop", "protocol": "icmp6", "icmp_type": 128, "source": "2001:DB8:0::1"}
		acl.unchanged(args{"ingress": list(ping, web, web)})

		result := acl.converges(args{"egress": list(args{"action": "allow"}), "description": "out"})
		assert.Equal(t, []any{args{"action": "allow", "state": "enabled"}}, result.At("diff", "after", "egress"))
		assert.Len(t, acl.at("ingress"), 2)
		acl.converges(args{"ingress": list(web)})
		acl.unchanged(args{"ingress": result.At("network_acl", "ingress").([]any)[:1]})
		acl.foresees(args{"ingress": list(args{"action": "allow", "destination_port": 80})}, "rule 1", "set protocol")
		for _, blank := range []any{[]string{}, " "} {
			acl.foresees(args{"ingress": list(args{"action": "allow", "source": blank})}, "source is blank")
		}
		acl.foresees(args{"ingress": list(args{"action": "allow", "source": nil})}, "ingress.source is null")
		acl.converges(args{"ingress": list(args{"action": "allow", "protocol": "tcp", "source": "10.0.0.1\r\n10.0.0.2\r\n", "destination_port": "80 - 90, 22"})})
		acl.unchanged(args{"ingress": list(args{"action": "allow", "protocol": "tcp", "source": "10.0.0.1,10.0.0.2", "destination_port": "22,80-90"})})
		acl.converges(args{"ingress": list()})

		network := s.network()
		network.awaits(args{"config": args{"security.acls": "nothing"}}, `network ACL "nothing" does not exist`)
		network.want(args{"config": args{"security.acls": acl.name, "ipv4.address": "none", "ipv6.address": "none"}}).OK(t)
		acl.blocked(absent, network.name)
		network.want(absent).OK(t)
		acl.converges(absent)
	})
}

func TestForwardLife(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		forward := s.forward("lxdbr0")
		s.CLI(t, "network", "forward", "create", "lxdbr0", forward.name)
		s.CLI(t, "network", "forward", "port", "add", "lxdbr0", forward.name, "tcp", "80,443", "10.77.0.9")
		to := func(listen, target any) args {
			return args{"listen_port": listen, "target_port": target, "target_address": "10.77.0.9"}
		}
		forward.unchanged(args{"ports": list(to(443, 443), to("80", nil))})
		forward.converges(args{"ports": list(to([]int{80, 443}, "443,80"))})
		forward.converges(args{"config": args{"target_address": "10.77.0.10"}, "description": "rest\n"})
		assert.Len(t, forward.at("ports"), 1)
		forward.foresees(args{"ports": list(to("80-82", nil), to(81, nil))}, "tcp port 81 is listed twice")
		forward.foresees(args{"ports": list(to("80-82", "1,2"))}, "3 ports")
		forward.foresees(args{"listen_address": "example.org"}, "one IP address")
		forward.awaits(args{"network": "nowhere"}, `network "nowhere" does not exist`)
		forward.converges(absent)
		forward.converges(args{"ports": list(to(53, nil))})
	})
}

func TestFirewallInAFleet(t *testing.T) {
	lab.OwnServers(t)
	onBoth(t, func(t *testing.T, s site) {
		forwards := args{"192.0.2.1": args{"network": "dmz"}, "192.0.2.2": args{"network": "dmz", "config": args{"target_address": "10.95.0.2"}}}
		task := s.task("fleet", args{
			"name": "edge", "prune": true, "network_forwards": forwards,
			"network_acls": args{"open": args{"ingress": list(args{"action": "allow"})}, "spare": nil},
			"networks":     args{"dmz": args{"config": args{"ipv4.address": "10.95.0.1/24", "ipv6.address": "none", "security.acls": "open"}}},
		})
		state := s.watch("networks/dmz", "network-acls/open", "network-acls/spare", "networks/dmz/forwards/192.0.2.1", "networks/dmz/forwards/192.0.2.2")
		atFirst := state()
		harness.Converges(t, task, state)
		delete(forwards, "192.0.2.2")
		delete(task.Args["network_acls"].(args), "spare")
		harness.Converges(t, task, state)
		assert.Nil(t, s.get("networks/dmz/forwards/192.0.2.2"))
		assert.Nil(t, s.get("network-acls/spare"))
		harness.Converges(t, task.With(args{"state": "absent"}), state)
		assert.Equal(t, atFirst, state())
	})
}

// The packets go from one container to another, across two bridges of a namespace that has no route out.
func TestACLsAndForwardsWithRealPackets(t *testing.T) {
	lab.OwnServers(t)
	onBoth(t, func(t *testing.T, s site) {
		acl, network := s.acl(), s.network()
		forward := s.forward(network.name)
		allow := func(port int, state string) {
			acl.want(args{"ingress": list(args{"action": "allow", "protocol": "tcp", "destination_port": port, "state": state})}).OK(t)
		}
		allow(80, "enabled")
		network.want(args{"config": args{"ipv4.address": "10.96.0.1/24", "ipv6.address": "none", "security.acls": acl.name}}).OK(t)
		s.task("fleet", args{
			"defaults":  args{"source": "busybox", "wait_for_ipv4_addresses": true, "timeout": 120},
			"instances": args{"client": nil, "server": args{"override_devices": args{"eth0": args{"network": network.name, "ipv4.address": "10.96.0.2"}}}},
		}).OK(t)
		s.CLI(t, "exec", "server", "--", "sh", "-ec", "for port in 80 81; do mkdir /$port; echo $port >/$port/index.html; httpd -p $port -h /$port; done")
		// A rejected packet is answered, so no check has to wait for silence.
		expect := func(address, answer string) {
			t.Helper()
			var got []byte
			require.Eventually(t, func() bool {
				got, _ = s.Command("exec", "client", "--", "timeout", "10", "wget", "-qO-", "http://"+address+"/").CombinedOutput()
				return strings.Contains(string(got), answer)
			}, 30*time.Second, 50*time.Millisecond, "%s: %s", address, &got)
		}
		const refused = "can't connect"
		expect("10.96.0.2:80", "80\n")
		expect("10.96.0.2:81", refused)
		allow(81, "enabled")
		expect("10.96.0.2:81", "81\n")
		expect("10.96.0.2:80", refused)

		expect(forward.name+":8081", refused)
		forward.want(args{"ports": list(args{"listen_port": 8081, "target_port": 81, "target_address": "10.96.0.2"})}).OK(t)
		expect(forward.name+":8081", "81\n")
		allow(81, "disabled")
		expect(forward.name+":8081", refused)
		allow(81, "enabled")
		forward.want(absent).OK(t)
		expect(forward.name+":8081", refused)
	})
}

func networkOperations() []operation {
	return []operation{
		{module: "network_acl", name: "create", crash: true, race: lab.KindIncus, setup: func(s site) faults.Case {
			return s.acl().creation(args{"ingress": list(args{"action": "allow"})})
		}},
		{module: "network_forward", name: "create", crash: true, setup: func(s site) faults.Case {
			forward := s.forward("lxdbr0")
			c := forward.faultCase(forward.want(args{"ports": list(args{"listen_port": 80, "target_address": "10.77.0.9"})}))
			c.State = func() any { return forward.at("ports") }
			c.Meddlings = []faults.Meddling{{Name: "made by hand", Do: func() faults.Planted {
				forward.byHand(args{"listen_address": forward.name})
				return forward.plantSecret("user.password")
			}}}
			return c
		}},
	}
}

// The servers answer "not found" for an ACL if any project disappears while they look for its users.
func TestACLIsSeenWhileOtherObjectsAreDeleted(t *testing.T) {
	lab.Slow(t)
	onEach(t, emptyServer, func(t *testing.T, s site) {
		acl := s.acl()
		s.post("network-acls", args{"name": acl.name})
		ctx, stop := context.WithCancel(t.Context())
		var churn sync.WaitGroup
		defer churn.Wait()
		defer stop()
		churn.Go(func() {
			for ctx.Err() == nil {
				assert.NoError(t, s.TryQuery("POST", "/1.0/projects", args{"name": "passing"}, nil))
				assert.NoError(t, s.TryQuery("DELETE", "/1.0/projects/passing", nil, nil))
			}
		})
		for range 30 {
			require.True(t, acl.want(absent).InCheckMode().OK(t).Changed())
			require.False(t, acl.want(nil).OK(t).Changed())
		}
	})
}

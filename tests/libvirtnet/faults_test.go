package libvirtnet_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// comparable is the state without what differs between two networks of one scenario.
func (n network) comparable() any {
	s := n.status()
	plain := func(dump string) []string {
		return sortedLines(strings.NewReplacer(n.name, "NAME", n.subnet, "NET").Replace(generated.ReplaceAllString(dump, "")))
	}
	return []any{plain(s.Stored), plain(s.Live), s.Autostart, n.holdsFallback()}
}

// meddlings are keyed by the scenario's name.
var meddlings = map[string]func(network) []faults.Meddling{
	"read": func(n network) []faults.Meddling {
		return []faults.Meddling{{Name: "a password in its metadata", Do: func() faults.Planted {
			n.remove()
			return n.plant()
		}}}
	},
	"modify": func(n network) []faults.Meddling {
		return []faults.Meddling{{Name: "another reservation", Do: func() faults.Planted {
			name := faults.KnownBytes()
			n.daemon.Virsh(n.t, "net-update", n.name, "add", "ip-dhcp-host", n.expand("<host name='"+name+"' ip='NET.77'/>"), "--config")
			return faults.Planted{"a reservation": n.inStored(name)}
		}}}
	},
	"remove": func(n network) []faults.Meddling {
		return []faults.Meddling{{Name: "a guest is defined on it", Refusal: "in use by guest", Do: func() faults.Planted {
			n.definedGuest(lab.GuestNIC(n.name))
			return nil
		}}}
	},
}

func TestFaults(t *testing.T) {
	t.Parallel()
	scenario := func(name string, prepare func(network) harness.Task) faults.Scenario {
		return faults.Scenario{Module: "virt_net", Name: name, Crash: name != "read", Setup: func(t *testing.T) faults.Case {
			n := newNetwork(t)
			c := faults.Case{Server: faults.Libvirt(n.daemon), Task: prepare(n), State: n.comparable, Planted: newNetwork(t).plant()}
			if meddle := meddlings[name]; meddle != nil {
				c.Meddlings = meddle(n)
			}
			return c
		}}
	}
	// A network on a bridge of the host starts and stops at no cost.
	const cheap = `<forward mode='bridge'/><bridge name='br-lan'/>`
	create := scenario("create", func(n network) harness.Task { return n.present(cheap).With(args{"autostart": true}) })
	create.Quick, create.Race = true, true
	info := scenario("read", func(n network) harness.Task { return n.define("").info() })
	info.Module, info.Quick = "virt_net_info", true
	faults.Run(t, []faults.Scenario{
		create, info,
		scenario("update", func(n network) harness.Task {
			return n.start(cheap + `<portgroup name='a'/>`).present(cheap + `<portgroup name='a' default='yes'/>`)
		}),
		scenario("restart", func(n network) harness.Task { return n.startTransient(cheap).present(cheap + `<port isolated='yes'/>`) }),
		scenario("redefine and start", func(n network) harness.Task { return n.define(cheap).present(cheap + `<port isolated='yes'/>`) }),
		scenario("modify", func(n network) harness.Task {
			return n.define(withDHCP(hostOne + hostTwo)).modify(strings.Replace(hostOne, "NET.5", "NET.7", 1))
		}),
		scenario("remove", func(n network) harness.Task { return n.start(cheap).task(args{"state": "absent"}) }),
	})
}

// Starting a fresh guest for each call would take too long, so one guest goes through all the interruptions.
func TestAnInterruptedRestartIsFinishedByTheNextRun(t *testing.T) {
	n := slow(t)
	n.daemon = lab.NewLibvirt(t, lab.LibvirtOptions{}) // the guests of other tests would shift the calls
	n.start("")
	guest := n.idleGuest("", lab.GuestNIC(n.name))
	ports, round := n.ports(), 0
	next := func() harness.Task {
		round++
		return n.present(fmt.Sprintf("<domain name='round%d.example'/>", round)).With(always)
	}
	rehearsal := faults.NewProxy(t, faults.Libvirt(n.daemon), nil)
	rehearsal.Route(next()).OK(t)
	// These are define, create, update a device, destroy, start and undefine. Losing any other call leaves the same state as
	// losing one of these.
	writes := map[string]bool{
		"procedure 41": true, "procedure 40": true, "procedure 174": true, "procedure 42": true, "procedure 39": true, "procedure 49": true,
	}
	struck := 0
	for at, call := range rehearsal.Calls() {
		if !writes[call] {
			continue
		}
		struck++
		task := next()
		proxy := faults.NewProxy(t, faults.Libvirt(n.daemon), func(call int) faults.Fault {
			if call == at {
				return faults.LoseReply
			}
			return faults.Pass
		})
		require.True(t, proxy.Route(task).Fails(t).Changed(), call)
		task.OK(t)
		n.both(true, fmt.Sprint("round", round))
		require.Equal(t, ports, n.ports(), call)
		require.False(t, n.holdsFallback(), call)
		require.Contains(t, n.daemon.Virsh(t, "dumpxml", guest), "network='"+n.name+"'", call)
		require.False(t, task.OK(t).Changed(), call)
	}
	assert.Equal(t, 9, struck)
}

func TestRacingReservationsAreAllKept(t *testing.T) {
	n := slow(t).start(withDHCP(baseRange))
	var racers []*harness.Process
	host := func(i int) string { return fmt.Sprintf("<host name='racer%d' ip='NET.%d'/>", i, 10+i) }
	for i := range 16 {
		task := n.modify(host(i))
		if i%2 == 0 {
			task = n.present(withDHCP(baseRange + host(i)))
		}
		racers = append(racers, task.With(args{"api_timeout": 300}).Start(t))
	}
	for _, racer := range racers {
		result := racer.Result(t)
		require.False(t, result.Failed(), result.Msg())
	}
	for i := range racers {
		n.both(true, host(i))
	}
}

func TestSimultaneousNetworksGetBridgesOfTheirOwn(t *testing.T) {
	slow(t)
	bridges := map[string]bool{}
	for range 4 {
		var racers []*harness.Process
		for range 16 {
			racers = append(racers, newNetwork(t).present("").With(args{"state": "inactive", "api_timeout": 300}).Start(t))
		}
		for _, racer := range racers {
			bridges[fmt.Sprint(racer.Result(t).At("network", "bridge"))] = true
		}
	}
	assert.Len(t, bridges, 64)
}

func TestRandomHistory(t *testing.T) {
	n := parallel(t)
	parts := []string{jumbo, `<domain name='lab.example'/>`, `<port isolated='yes'/>`, `<portgroup name='web'`, `<hostname>db<`, hostOne, hostTwo}
	definition := func(random *rand.Rand) (xml string, has []bool) {
		pick := func(text string, oneIn int) string {
			has = append(has, random.IntN(oneIn) == 0)
			if has[len(has)-1] {
				return text
			}
			return ""
		}
		xml = pick(parts[0], 6) + pick(parts[1], 6) + pick(parts[2], 6) + pick(parts[3]+"/>", 2) +
			"<dns>" + pick(dnsDB, 2) + "</dns>" + withDHCP(baseRange+pick(hostOne, 2)+pick(hostTwo, 2))
		return xml, has
	}
	bystander := newNetwork(t).plant()
	faults.History{
		State: n.state, Share: 2, Planted: func() faults.Planted { return bystander },
		Disturb: func(random *rand.Rand) {
			// Each edit fails in some states. It then changes nothing, which is fine.
			edit := faults.Pick(random, []string{"net-destroy"}, []string{"net-undefine"}, []string{"net-autostart"},
				[]string{"net-update", "add", "ip-dhcp-host", n.expand(hostTwo), "--live"},
				[]string{"net-update", "delete", "ip-dhcp-host", n.expand(hostOne), "--config"})
			_ = n.daemon.Command(append([]string{edit[0], n.name}, edit[1:]...)...).Run()
		},
		Next: func(random *rand.Rand) (harness.Task, func()) {
			xml, has := definition(random)
			state := faults.Pick(random, "present", "present", "present", "present", "inactive", "absent")
			restart, purge, autostart := faults.Pick(random, "if_unused", "always", "never"), random.IntN(2) == 0, random.IntN(2) == 0
			before := n.status()
			return n.present(xml).With(args{"state": state, "restart": restart, "purge": purge, "autostart": autostart}), func() {
				now := n.status()
				if state == "absent" {
					require.Equal(t, status{}, now)
					return
				}
				require.Equal(t, autostart, now.Autostart)
				require.Equal(t, state == "present", now.Live != "")
				if was := before.Stored + before.Live; was != "" {
					require.Equal(t, identity(was)[:3], identity(now.Stored))
				}
				for i, part := range parts {
					part, live, shared := n.expand(part), i >= 3, i >= 4
					switch {
					case shared && !purge && !has[i]:
						require.True(t, !strings.Contains(before.Stored, part) || strings.Contains(now.Stored, part), "lost %s", part)
						require.True(t, !strings.Contains(before.Live, part) || now.Live == "" || strings.Contains(now.Live, part), "lost %s", part)
					case state == "present" && (live || restart != "never"):
						n.both(has[i], part)
					default:
						require.Equal(t, has[i], strings.Contains(now.Stored, part), part)
					}
				}
			}
		},
	}.Play(t)
}

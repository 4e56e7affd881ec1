// Command demo installs the collection outside the checkout and runs the examples twice against
// throwaway servers: the first run shows its changes, and the second must make none.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// backEnd is one part of the demo. Its run starts a server and calls converge for each example.
type backEnd struct {
	name string
	run  func(lab.T)
}

func backEnds() []backEnd {
	return []backEnd{
		{"LXD", demoLXD},
		{"A whole LXD server as one fleet", demoFleet},
		{"libvirt networks", demoLibvirtNetworks},
		{"libvirt guest", demoLibvirtGuest},
		{"Proxmox", demoProxmox},
	}
}

func main() { lab.Main(lab.MainFunc(run)) }

func run() (status int) {
	if lab.Run("demo", install) != lab.Passed {
		return 1
	}
	var summary strings.Builder
	for _, part := range backEnds() {
		heading(part.name + ": starting a throwaway server")
		verdict := "converged, and the second run changed nothing"
		switch lab.Run(part.name, part.run) {
		case lab.Skipped:
			verdict = "left out, for the reason above"
		case lab.Failed:
			verdict, status = "FAILED", 1
		}
		fmt.Fprintf(&summary, "%s: %s\n", part.name, verdict)
	}
	heading("Done, and the servers are gone")
	fmt.Print(summary.String())
	return status
}

func install(t lab.T) {
	ansible := lab.AnyAnsible(t)
	heading("Building the collection and installing it for ansible-core " + ansible.Version)
	fmt.Println("Installed in", harness.Install(t, ansible), "until the demo ends")
}

// converge runs an example twice. The play's Env, Vars or Inventory must lead it to the throwaway server.
func converge(t lab.T, play harness.Play) {
	play.Args = append(play.Args, "--diff")
	if out, err := os.Stdout.Stat(); err == nil && out.Mode()&os.ModeCharDevice != 0 && os.Getenv("NO_COLOR") == "" {
		play.Env = append(play.Env, "ANSIBLE_FORCE_COLOR=1")
	}
	if show(t, play, "first run") == 0 {
		t.Fatalf("%s changed nothing on a new server", play.File)
	}
	if changed := show(t, play, "second run"); changed > 0 {
		t.Fatalf("the second run of %s changed %d tasks", play.File, changed)
	}
}

func show(t lab.T, play harness.Play, which string) (changed int) {
	heading(fmt.Sprintf("ansible-playbook --diff %s (%s)", play.File, which))
	result := harness.Playbook(t, play)
	fmt.Print(result.Output)
	if result.Status != 0 {
		t.Fatalf("the %s of %s failed", which, play.File)
	}
	return result.Changed
}

func heading(text string) { fmt.Printf("\n==> %s\n", text) }

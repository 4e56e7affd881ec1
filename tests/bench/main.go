// Command bench compares the collection with the Python modules, interleaved on the same
// servers. It prints a Markdown table and draws a chart. It judges nothing: no speed fails it.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var (
	rounds = flag.Int("rounds", 3, "how often each comparison is repeated")
	only   = flag.String("only", "", "run only the parts whose names match this regular expression")
	chart  = flag.String("chart", "build/performance.svg", "where to draw the chart")
)

var parts = []part{
	{"binary", binaryAlone}, {"local", localTasks}, {"ssh", sshTasks}, {"distant", distantTasks},
	{"libvirt", libvirtTasks}, {"proxmox-vm", proxmoxTasks}, {"proxmox-container", proxmoxContainerTasks},
	{"launch", launch}, {"guest-new", newGuest}, {"guest-idle", idleGuest}, {"hosts", manyHosts},
	{"connection-lxd", connection}, {"connection-incus", incusConnection}, {"connection-copy", moduleThroughConnection},
	{"inventory-lxd", lxdInventory}, {"inventory-proxmox", proxmoxInventory}, {"inventory-sizes", inventorySizes},
	{"fleet-idle", idleFleets}, {"fleet-new", newFleet}, {"fleet-sizes", fleetSizes}, {"scale", scale}, {"reservations", manyReservations},
}

type part struct {
	name string
	run  func(lab.T, *report)
}

func main() {
	flag.Parse()
	lab.Main(lab.MainFunc(run))
}

func run() (status int) {
	results := new(report)
	for _, part := range parts {
		if regexp.MustCompile(*only).MatchString(part.name) {
			fmt.Fprintln(os.Stderr, "bench:", part.name)
			if lab.Run(part.name, func(t lab.T) { part.run(t, results) }) == lab.Failed {
				status = 1
			}
		}
	}
	fmt.Printf("%d rounds on %s, %d cores\n\n%s", *rounds, processor(), runtime.NumCPU(), results.markdown())
	_ = os.MkdirAll(filepath.Dir(*chart), 0o750) // writing the file says what is wrong
	if err := os.WriteFile(*chart, []byte(results.svg()), 0o600); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 1
	}
	return status
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return runtime.GOARCH
}

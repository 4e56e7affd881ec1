package pvesim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Config is a guest's configuration, as its file holds it.
type Config = map[string]string

// The power states of a guest. A hibernated one is Stopped, with the lock "suspended".
const (
	Stopped = "stopped"
	Running = "running"
	Paused  = "paused"
)

const (
	kindVM        = "qemu"
	kindContainer = "lxc"
)

// Quirks are how the system inside a guest behaves.
type Quirks struct {
	// IgnoresACPI makes shutdowns and reboots run into their timeout.
	IgnoresACPI bool
	// NoAgent keeps the guest agent silent even where the configuration enables it.
	NoAgent bool
	// AgentRefuses has the agent turn down every command, as one with a block list does.
	AgentRefuses bool
	// RefusesHotplug fails every hot-plug, which leaves the value pending.
	RefusesHotplug bool
	// AddressAfter is how often the guest is asked before its NICs have more than a link-local address.
	AddressAfter int
	// RunsDocker gives the guest a bridge of its own, which it lists before its NICs.
	RunsDocker bool
	// HAStartsOn is the node to which the HA manager moves the guest when it starts it.
	HAStartsOn string
	// HACannotMove fails the migrations that the HA manager tries.
	HACannotMove bool
}

// Login is what a container's root account was given at its creation.
type Login struct{ Password, Keys string }

type guest struct {
	id               int
	kind, node, pool string
	status           string
	ha               string // the state asked of the HA manager, if it manages the guest
	haMoving         bool
	replicatedTo     string
	boots            int
	quirks           Quirks
	login            Login
	config, pending  Config
	seeded           Config          // the values on the cloud-init drive for keys that changed since the start
	deletions        map[string]bool // pending deletions; true also destroys the volume
	snapshots        map[string]*Snapshot
}

func newGuest(id int, kind, node string, config Config) *guest {
	return &guest{
		id: id, kind: kind, node: node, status: Stopped, config: config,
		pending: Config{}, seeded: Config{}, deletions: map[string]bool{}, snapshots: map[string]*Snapshot{},
	}
}

func noConfig(node, kind string, id int) error {
	folder := map[string]string{kindVM: "qemu-server", kindContainer: "lxc"}[kind]
	return die("Configuration file 'nodes/%s/%s/%d.conf' does not exist", node, folder, id)
}

func (s *Server) guestOn(node, kind string, id int) (*guest, error) {
	if g := s.guests[id]; g != nil && g.node == node && g.kind == kind {
		return g, nil
	}
	return nil, noConfig(node, kind, id)
}

// either chooses between a VM's word and a container's.
func (g *guest) either(vm, container string) string {
	if g.kind == kindVM {
		return vm
	}
	return container
}

func (g *guest) String() string { return fmt.Sprintf("%s %d", g.either("VM", "CT"), g.id) }

func (g *guest) isUp() bool { return g.status != Stopped }

func (g *guest) isTemplate() bool { return g.config["template"] == "1" }

func (g *guest) name() string {
	return cmp.Or(g.config[g.either("name", "hostname")], g.either("VM ", "CT")+strconv.Itoa(g.id))
}

// merged is the configuration as it will be once the pending changes are in effect.
func (g *guest) merged() Config {
	config := maps.Clone(g.config)
	maps.Copy(config, g.pending)
	for key := range g.deletions {
		delete(config, key)
	}
	return config
}

func (g *guest) digest() string {
	file, _ := json.Marshal([]any{g.config, g.pending, g.deletions, g.snapshots})
	return fmt.Sprintf("%x", sha1.Sum(file))
}

func (g *guest) checkDigest(digest string) error {
	if digest != "" && digest != g.digest() {
		return die("%s", g.either("checksum mismatch (file change by other user?)", staleContainer))
	}
	return nil
}

func (g *guest) checkLock(skip bool) error {
	if lock := g.config["lock"]; lock != "" && !skip {
		return die("%s is locked (%s)", g.either("VM", "CT"), lock)
	}
	return nil
}

func (g *guest) checkProtection(format string, args ...any) error {
	if g.config["protection"] == "1" {
		return die(format+" - protection mode enabled", args...)
	}
	return nil
}

func memoryOf(config Config) int {
	megabytes, _ := strconv.Atoi(cmp.Or(parse("memory", config["memory"])["current"], "512"))
	return megabytes
}

func isWindows(config Config) bool { return strings.HasPrefix(config["ostype"], "w") }

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b)
	return b
}

func newUUID() string {
	b := randomBytes(16)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// printNIC prints a NIC, and generates a MAC address if it has none.
func printNIC(nic properties) string {
	return nic.join(nic["model"]+"="+cmp.Or(nic["macaddr"], newMAC()), "model", "macaddr")
}

func newMAC() string {
	b := randomBytes(3)
	return fmt.Sprintf("BC:24:11:%02X:%02X:%02X", b[0], b[1], b[2])
}

func sortTags(text string) string {
	tags := splitList(strings.ToLower(text))
	slices.Sort(tags)
	return strings.Join(slices.Compact(tags), ";")
}

func bootOrder(config Config) []string { return splitList(parse("boot", config["boot"])["order"]) }

func printBootOrder(devices []string) string {
	if len(devices) == 0 {
		return " "
	}
	return "order=" + strings.Join(devices, ";")
}

// defaultBootOrder is the first disk, the first CD drive and the first NIC.
func defaultBootOrder(config Config) string {
	var disk, cd, nic string
	for _, bus := range []string{"ide", "scsi", "virtio", "sata", "net"} {
		for slot := range vmRules()[bus+"[n]"].slots {
			key := bus + strconv.Itoa(slot)
			switch value, present := config[key]; {
			case !present:
			case bus == "net":
				nic = cmp.Or(nic, key)
			case parseDrive(key, value).isCD():
				cd = cmp.Or(cd, key)
			default:
				disk = cmp.Or(disk, key)
			}
		}
	}
	return printBootOrder(strings.Fields(disk + " " + cd + " " + nic))
}

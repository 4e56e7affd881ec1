package pvesim

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// call is one authenticated request whose parameters, those in the path included, have been verified.
type call struct {
	method string
	params map[string]string
	user   Account
	node   string
	kind   string // qemu or lxc
	guest  *guest // the one in the path
	upload *upload
	about  string // what its task is about, if that is no guest
}

func (c *call) on(name string) bool { return c.params[name] == "1" }

func (c *call) has(name string) bool {
	_, given := c.params[name]
	return given
}

func (c *call) number(name string, fallback int) int {
	if n, err := strconv.Atoi(c.params[name]); err == nil {
		return n
	}
	return fallback
}

type route struct {
	method string
	path   []string
	rules  rules
	// privileges each allow the call on the guest in the path.
	privileges []string
	handle     func(*Server, *call) (any, error)
}

func newRoute(line, privileges, params string, handle func(*Server, *call) (any, error)) route {
	method, path, _ := strings.Cut(line, " ")
	r := route{method: method, path: splitPath(path), privileges: strings.Fields(privileges), handle: handle}
	for _, part := range r.path {
		if name, ok := placeholder(part); ok {
			params = name + "!:" + map[string]string{
				"node": "@node", "vmid": vmidRule, "snapname": "@snapname", "storage": "@storage",
				"upid": "str", "poolid": "str", "volume": "str", "sid": "str",
			}[name] + " " + params
		}
	}
	r.rules = parseRules(params)
	return r
}

var routes = sync.OnceValue(func() []route {
	return slices.Concat(clusterRoutes(), fileRoutes(), vmRoutes(), containerRoutes())
})

func clusterRoutes() []route {
	const poolChange = "vms:str storage:str allow-move:bool delete:bool comment:str"
	return []route{
		newRoute("POST /access/ticket", "", "username!:str password!:str otp:str realm:str new-format:bool tfa-challenge:str", (*Server).login),
		newRoute("GET /access/domains", "", "", (*Server).listRealms),
		newRoute("GET /access/permissions", "", "path:str", (*Server).listPrivileges),
		newRoute("GET /cluster/replication", "", "", (*Server).listReplication),
		newRoute("GET /cluster/backup", "", "", (*Server).listBackupJobs),
		newRoute("GET /version", "", "", (*Server).version),
		newRoute("GET /cluster/nextid", "", "vmid:"+vmidRule, (*Server).nextID),
		newRoute("GET /cluster/resources", "", "type:vm|storage|node|sdn", (*Server).resources),
		newRoute("GET /cluster/status", "", "", (*Server).clusterStatus),
		newRoute("GET /cluster/ha/resources", "", "type:ct|vm", (*Server).listHA),
		newRoute("POST /cluster/ha/resources", "", "sid!:str state:started|stopped|enabled|disabled|ignored", (*Server).addHA),
		newRoute("GET /pools", "", "poolid:str type:qemu|lxc|storage", (*Server).listPools),
		newRoute("POST /pools", "", "poolid!:@pool comment:str", (*Server).createPool),
		newRoute("DELETE /pools", "", "poolid!:@pool", (*Server).deletePool),
		newRoute("DELETE /pools/{poolid}", "", "", (*Server).deletePool),
		newRoute("PUT /pools", "", "poolid!:str "+poolChange, (*Server).updatePool),
		newRoute("GET /pools/{poolid}", "", "type:qemu|lxc|storage", (*Server).readPool),
		newRoute("PUT /pools/{poolid}", "", poolChange, (*Server).updatePool),
		newRoute("GET /storage", "", "type:str", (*Server).listStorages),
		newRoute("GET /storage/{storage}", "", "", (*Server).readStorage),
		newRoute("GET /nodes/{node}/network", "", "", (*Server).nodeNetwork),
		newRoute("GET /nodes", "", "", (*Server).listNodes),
		newRoute("GET /nodes/{node}/version", "", "", (*Server).version),
		newRoute("GET /nodes/{node}/storage", "", "content:str enabled:bool format:bool storage:@storage target:@node", (*Server).listStorages),
		newRoute("GET /nodes/{node}/storage/{storage}/status", "", "", (*Server).storageStatus),
		newRoute("GET /nodes/{node}/storage/{storage}/content", "", "content:str vmid:"+vmidRule, (*Server).listVolumes),
		newRoute("GET /nodes/{node}/storage/{storage}/content/{volume}", "", "", (*Server).readVolume),
		newRoute("GET /nodes/{node}/tasks", "", "source:archive|active|all typefilter:str since:int limit:int(0..) vmid:"+vmidRule, (*Server).listTasks),
		newRoute("GET /nodes/{node}/tasks/{upid}/status", "", "", (*Server).taskStatus),
		newRoute("GET /nodes/{node}/tasks/{upid}/log", "", "start:int(0..) limit:int(0..)", (*Server).taskLog),
	}
}

func vmRoutes() []route {
	const (
		vm      = " /nodes/{node}/qemu/{vmid}"
		power   = "VM.PowerMgmt"
		disk    = "VM.Config.Disk"
		editors = "VM.Config.Disk VM.Config.CDROM VM.Config.CPU VM.Config.Memory VM.Config.Network " +
			"VM.Config.HWType VM.Config.Options VM.Config.Cloudinit"
		update = vmKeys + " delete:@ids revert:@ids digest:@digest skiplock:bool force:bool+delete"
	)
	return append(guestRoutes("qemu", "vmstate:bool"),
		newRoute("GET /nodes/{node}/qemu", "", "full:bool", (*Server).listGuests),
		newRoute("POST /nodes/{node}/qemu", "", vmKeys+" vmid!:"+vmidRule+" pool:str storage:@storage start:bool archive:str "+
			"force:bool+archive unique:bool+archive live-restore:bool bwlimit:int(0..) ha-managed:bool import-working-storage:@storage", (*Server).create),
		newRoute("DELETE"+vm, "VM.Allocate", "purge:bool destroy-unreferenced-disks:bool skiplock:bool", (*Server).destroy),
		newRoute("PUT"+vm+"/config", editors, update, (*Server).updateConfig),
		newRoute("POST"+vm+"/config", editors, update+" background_delay:int(1..30) import-working-storage:@storage", (*Server).updateConfig),
		newRoute("PUT"+vm+"/unlink", disk, "idlist!:@ids force:bool", (*Server).unlink),
		newRoute("PUT"+vm+"/resize", disk, "disk!:@disk size!:@growth digest:@digest skiplock:bool", (*Server).resize),
		newRoute("POST"+vm+"/move_disk", disk, "disk!:@anydisk storage:@storage format:raw|qcow2|vmdk delete:bool digest:@digest "+
			"bwlimit:int(0..) target-disk:@anydisk target-digest:@digest target-vmid:"+vmidRule, (*Server).moveDisk),
		newRoute("POST"+vm+"/clone", "VM.Clone", "newid!:"+vmidRule+" name:@dns description:str full:bool format:raw|qcow2|vmdk "+
			"pool:str snapname:@snapname storage:@storage target:@node bwlimit:int(0..)", (*Server).clone),
		newRoute("POST"+vm+"/template", "VM.Allocate", "disk:@disk", (*Server).makeTemplate),
		newRoute("POST"+vm+"/migrate", "VM.Migrate", "target!:@node online:bool with-local-disks:bool targetstorage:str "+
			"force:bool bwlimit:int(0..)", (*Server).migrate),
		newRoute("GET"+vm+"/cloudinit/dump", "VM.Audit", "type!:user|network|meta", (*Server).dumpCloudInit),
		newRoute("GET"+vm+"/cloudinit", "VM.Audit", "", (*Server).listCloudInit),
		newRoute("PUT"+vm+"/cloudinit", "VM.Config.Cloudinit", "", (*Server).regenerateCloudInit),
		newRoute("GET"+vm+"/agent/network-get-interfaces", "VM.GuestAgent.Audit VM.GuestAgent.Unrestricted", "", (*Server).agentInterfaces),
		newRoute("POST"+vm+"/status/start", power, "skiplock:bool timeout:int(0..)", (*Server).start),
		newRoute("POST"+vm+"/status/stop", power, "skiplock:bool timeout:int(0..) overrule-shutdown:bool keepActive:bool", (*Server).stop),
		newRoute("POST"+vm+"/status/shutdown", power, "skiplock:bool timeout:int(0..) forceStop:bool keepActive:bool", (*Server).shutdown),
		newRoute("POST"+vm+"/status/reboot", power, "timeout:int(0..)", (*Server).reboot),
		newRoute("POST"+vm+"/status/reset", power, "skiplock:bool", (*Server).reset),
		newRoute("POST"+vm+"/status/suspend", power, "skiplock:bool todisk:bool statestorage:@storage+todisk", (*Server).suspend),
		newRoute("POST"+vm+"/status/resume", power, "skiplock:bool nocheck:bool", (*Server).resume),
	)
}

func containerRoutes() []route {
	const (
		ct, power = " /nodes/{node}/lxc/{vmid}", "VM.PowerMgmt"
		editors   = "VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.Options"
	)
	return append(guestRoutes("lxc", ""),
		newRoute("GET /nodes/{node}/lxc", "", "", (*Server).listGuests),
		newRoute("POST /nodes/{node}/lxc", "", containerKeys+" vmid!:"+vmidRule+" ostemplate!:str password:str ssh-public-keys:str "+
			"pool:@pool storage:@storage start:bool force:bool ha-managed:bool", (*Server).createContainer),
		newRoute("DELETE"+ct, "VM.Allocate", "purge:bool destroy-unreferenced-disks:bool force:bool", (*Server).destroy),
		newRoute("PUT"+ct+"/config", editors, containerKeys+" delete:@ids revert:@ids digest:@digest", (*Server).updateContainer),
		newRoute("PUT"+ct+"/resize", "VM.Config.Disk", "disk!:@mountkey size!:@growth digest:@digest", (*Server).resizeContainer),
		newRoute("POST"+ct+"/clone", "VM.Clone", "newid!:"+vmidRule+" hostname:@dns description:str full:bool pool:@pool "+
			"storage:@storage target:@node", (*Server).cloneContainer),
		newRoute("POST"+ct+"/template", "VM.Allocate", "", (*Server).makeContainerTemplate),
		newRoute("GET"+ct+"/interfaces", "VM.Audit", "", (*Server).containerInterfaces),
		newRoute("POST"+ct+"/status/start", power, "skiplock:bool", onlyIf(false, (*Server).start)),
		newRoute("POST"+ct+"/status/stop", power, "skiplock:bool overrule-shutdown:bool", onlyIf(true, (*Server).stop)),
		newRoute("POST"+ct+"/status/shutdown", power, "timeout:int(0..) forceStop:bool", onlyIf(true, (*Server).shutdown)),
		newRoute("POST"+ct+"/status/reboot", power, "timeout:int(0..)", onlyIf(true, (*Server).rebootContainer)),
	)
}

func fileRoutes() []route {
	const (
		storage = " /nodes/{node}/storage/{storage}"
		file    = "content!:iso|vztmpl|import filename!:str checksum:str+checksum-algorithm checksum-algorithm:md5|sha1|sha224|sha256|sha384|sha512+checksum"
	)
	return []route{
		newRoute("POST"+storage+"/upload", "", file, (*Server).uploadFile),
		newRoute("POST"+storage+"/download-url", "", file+" url!:@url verify-certificates:bool", (*Server).downloadURL),
		newRoute("DELETE"+storage+"/content/{volume}", "", "", (*Server).deleteVolume),
		newRoute("GET /nodes/{node}/aplinfo", "", "", (*Server).listAppliances),
		newRoute("POST /nodes/{node}/aplinfo", "", "storage!:@storage template!:str", (*Server).downloadAppliance),
		newRoute("GET /nodes/{node}/time", "", "", (*Server).readTime),
		newRoute("GET /nodes/{node}/vzdump/defaults", "", "storage:@storage", (*Server).dumpDefaults),
		newRoute("GET /nodes/{node}/vzdump/extractconfig", "", "volume!:str", (*Server).extractConfig),
		newRoute("POST /nodes/{node}/vzdump", "", "storage:@storage vmid:str all:bool pool:str mode:snapshot|suspend|stop compress:0|1|gzip|lzo|zstd "+
			"zstd:int bwlimit:int(0..) performance:str fleecing:@fleecing notes-template:str+storage protected:bool+storage prune-backups:@retention "+
			"notification-mode:auto|legacy-sendmail|notification-system pbs-change-detection-mode:legacy|data|metadata", (*Server).vzdump),
	}
}

// guestRoutes are those that VMs and containers share.
func guestRoutes(kind, snapshotParams string) []route {
	guest := " /nodes/{node}/" + kind + "/{vmid}"
	const snapshot = "/snapshot/{snapname}"
	return []route{
		newRoute("GET"+guest+"/config", "VM.Audit", "current:bool snapshot:@snapname", (*Server).readConfig),
		newRoute("GET"+guest+"/pending", "VM.Audit", "", (*Server).readPending),
		newRoute("GET"+guest+"/status/current", "VM.Audit", "", (*Server).currentStatus),
		newRoute("GET"+guest+"/feature", "VM.Audit", "feature!:snapshot|clone|copy snapname:@snapname", (*Server).feature),
		newRoute("GET"+guest+"/snapshot", "VM.Audit", "", (*Server).listSnapshots),
		newRoute("POST"+guest+"/snapshot", "VM.Snapshot", "snapname!:@snapname description:str "+snapshotParams, (*Server).createSnapshot),
		newRoute("DELETE"+guest+snapshot, "VM.Snapshot", "force:bool", (*Server).deleteSnapshot),
		newRoute("GET"+guest+snapshot+"/config", "VM.Snapshot VM.Snapshot.Rollback VM.Audit", "", (*Server).readSnapshot),
		newRoute("PUT"+guest+snapshot+"/config", "VM.Snapshot", "description:str", (*Server).describeSnapshot),
		newRoute("POST"+guest+snapshot+"/rollback", "VM.Snapshot VM.Snapshot.Rollback", "start:bool", (*Server).rollback),
	}
}

func placeholder(part string) (name string, ok bool) {
	return strings.Trim(part, "{}"), strings.HasPrefix(part, "{")
}

// matchPath returns the values of the pattern's placeholders, or nil.
func matchPath(pattern, path []string) map[string]string {
	// A volume's name may hold slashes.
	if last := len(pattern) - 1; len(path) > len(pattern) && pattern[last] == "{volume}" {
		path = append(path[:last:last], strings.Join(path[last:], "/"))
	}
	if len(pattern) != len(path) {
		return nil
	}
	for i, part := range pattern {
		if part != path[i] && !strings.HasPrefix(part, "{") {
			return nil
		}
	}
	values := map[string]string{}
	for i, part := range pattern {
		if name, ok := placeholder(part); ok {
			values[name] = path[i]
		}
	}
	return values
}

func (s *Server) dispatch(r *http.Request, path []string, request *Request) (data any, err error) {
	c := &call{method: r.Method, params: maps.Clone(request.Params), upload: request.upload}
	if request.Path != "/access/ticket" && request.Path != "/access/domains" {
		if c.user, err = s.authenticate(r); err != nil {
			return nil, err
		}
		request.User = c.user.Name
	}
	for _, route := range routes() {
		if values := matchPath(route.path, path); values != nil && route.method == r.Method {
			maps.Copy(c.params, values)
			if c.node = values["node"]; c.node == "localhost" {
				c.node = apiNode
			}
			if c.node != "" {
				c.kind = path[2]
			}
			if err := s.prepare(route, c, request.IsWrite()); err != nil {
				return nil, err
			}
			return route.handle(s, c)
		}
	}
	return nil, refusal(501, "Method '%s %s' not implemented", r.Method, request.Path)
}

// prepare refuses in the server's order: privileges, forwarding, parameters, and only then a missing guest.
func (s *Server) prepare(route route, c *call, writes bool) (err error) {
	id, onGuest := c.number("vmid", 0), len(route.privileges) > 0
	if onGuest {
		pool := ""
		if g := s.guests[id]; g != nil {
			pool = g.pool
		}
		if err := c.user.needOnGuest(id, pool, route.privileges...); err != nil {
			return err
		}
	}
	if up, known := s.nodeIsUp[c.node]; c.node != "" && !known {
		return die("hostname lookup '%[1]s' failed - failed to get address info for: %[1]s: Name or service not known", c.node)
	} else if c.node != "" && !up {
		return refusal(595, "No route to host")
	}
	if faults := route.rules.check(c.params); len(faults) > 0 {
		return badParams(faults)
	}
	if c.on("skiplock") && !c.user.isRoot() {
		return badParam("skiplock", "Only root may use this option.")
	}
	if writes && s.settings.NoQuorum {
		return die("cluster not ready - no quorum?")
	}
	if onGuest {
		c.guest, err = s.guestOn(c.node, c.kind, id)
	}
	return err
}

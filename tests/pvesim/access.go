package pvesim

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const loginFailed = "authentication failure"

// Account is a user (ops@pve) or a token (ops@pve!ci).
type Account struct {
	Name   string
	Secret string
	// OTP is the second factor that a login must give, if any.
	OTP string
	// Privileges maps paths such as "/", "/vms/100", "/pool/dev" and "/storage/lvm" to privileges
	// such as "VM.Audit", which also hold below the path. Nil grants everything.
	Privileges map[string][]string
	// Lacks lists privileges that the account has nowhere.
	Lacks []string
}

type ticket struct {
	user, csrf string
	needsTFA   bool
}

func (s *Server) login(c *call) (any, error) {
	name := c.params["username"]
	if realm := c.params["realm"]; realm != "" && !strings.Contains(name, "@") {
		name += "@" + realm
	}
	account, known := s.accounts[name]
	password, otp := c.params["password"], c.params["otp"]
	issued := ticket{user: name, csrf: rand.Text()}
	switch old := s.tickets[password]; {
	case !known || strings.Contains(name, "!"):
		return nil, refusal(401, loginFailed)
	case old.user == name && !old.needsTFA:
	case s.tickets[c.params["tfa-challenge"]].user == name && password == "totp:"+account.OTP:
	case password != account.Secret, account.OTP != "" && otp != "" && otp != "totp:"+account.OTP:
		return nil, refusal(401, loginFailed)
	default:
		issued.needsTFA = account.OTP != "" && otp == ""
	}
	text := fmt.Sprintf("PVE:%s:%s::%s", name, rand.Text()[:8], rand.Text())
	s.tickets[text] = issued
	reply := object{"username": name, "ticket": text, "CSRFPreventionToken": issued.csrf}
	if issued.needsTFA {
		reply["NeedTFA"] = 1
	}
	return reply, nil
}

// listRealms needs no login, since the login form shows its answer.
func (s *Server) listRealms(*call) (any, error) {
	return []object{{"realm": "pam", "type": "pam"}, {"realm": "pve", "type": "pve"}}, nil
}

func (s *Server) authenticate(r *http.Request) (Account, error) {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "PVEAPIToken="); ok {
		name, secret, _ := strings.Cut(token, "=")
		account, known := s.accounts[name]
		if !known || !strings.Contains(name, "!") || secret != account.Secret {
			return Account{}, refusal(401, "Authentication failed!")
		}
		return account, nil
	}
	cookie, err := r.Cookie("PVEAuthCookie")
	if err != nil {
		return Account{}, refusal(401, "No ticket")
	}
	text, _ := url.PathUnescape(cookie.Value)
	held, known := s.tickets[text]
	if !known || held.needsTFA {
		return Account{}, refusal(401, "Authentication failed!")
	}
	if r.Method != http.MethodGet && r.Header.Get("CSRFPreventionToken") != held.csrf {
		return Account{}, refusal(401, "Permission denied - invalid csrf token")
	}
	return s.accounts[held.user], nil
}

// isRoot is false for root's tokens.
func (a Account) isRoot() bool { return a.Name == RootUser }

func (a Account) has(path, privilege string) bool {
	if slices.Contains(a.Lacks, privilege) {
		return false
	}
	for granted, privileges := range a.Privileges {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(granted, "/")+"/") && slices.Contains(privileges, privilege) {
			return true
		}
	}
	return a.Privileges == nil
}

// need asks for any one of the privileges.
func (a Account) need(path string, privileges ...string) error {
	if slices.ContainsFunc(privileges, func(p string) bool { return a.has(path, p) }) {
		return nil
	}
	return refusal(403, "Permission check failed (%s, %s)", path, strings.Join(privileges, "|"))
}

// needOnGuest also accepts a privilege on the guest's pool.
func (a Account) needOnGuest(id int, pool string, privileges ...string) error {
	if pool != "" && a.need("/pool/"+pool, privileges...) == nil {
		return nil
	}
	return a.need(fmt.Sprintf("/vms/%d", id), privileges...)
}

func (a Account) sees(g *guest) bool { return a.needOnGuest(g.id, g.pool, "VM.Audit") == nil }

// privilegesForKey returns the privileges that each allow writing a configuration key; none means root only.
func privilegesForKey(key, value string) []string {
	switch name := family(key); name {
	case "ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused", "boot", "bootdisk", "vmstatestorage", "virtiofs":
		if parseDrive(key, value).isCD() {
			return []string{"VM.Config.CDROM"}
		}
		return []string{"VM.Config.Disk"}
	case "cores", "cpu", "cpulimit", "cpuunits", "numa", "smp", "sockets", "vcpus":
		return []string{"VM.Config.CPU"}
	case "memory", "balloon", "shares", "allow-ksm":
		return []string{"VM.Config.Memory"}
	case "net":
		return []string{"VM.Config.Network"}
	case "cicustom", "cipassword", "citype", "ciupgrade", "ciuser", "ipconfig", "nameserver", "searchdomain", "sshkeys":
		return []string{"VM.Config.Cloudinit", "VM.Config.Network"}
	case "serial", "usb", "hostpci":
		if value != "" && value != "socket" && !strings.Contains(value, "spice") && !strings.Contains(value, "mapping=") {
			return nil
		}
		return []string{"VM.Config.HWType"}
	case "acpi", "hotplug", "kvm", "machine", "scsihw", "smbios", "tablet", "vga", "watchdog", "audio", "rng":
		return []string{"VM.Config.HWType"}
	case "args", "affinity", "arch", "hookscript", "hugepages", "keephugepages", "ivshmem", "lock", "parallel",
		"spice_enhancements", "vmgenid":
		return nil
	}
	return []string{"VM.Config.Options"}
}

func (a Account) mayWrite(id int, pool string, values Config) error {
	for _, key := range sortedKeys(values) {
		privileges := privilegesForKey(key, values[key])
		if privileges == nil && !a.isRoot() {
			return die("only root can set '%s' config", key)
		}
		if privileges != nil {
			if err := a.needOnGuest(id, pool, privileges...); err != nil {
				return err
			}
		}
	}
	return nil
}

// errBareDenial is the refusal that names no privilege. The server gives it where any of several privileges would do.
var errBareDenial = refusal(403, "Permission check failed")

const allPrivileges = `Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Permissions.Modify Pool.Allocate
	Pool.Audit SDN.Use Sys.AccessNetwork Sys.Audit Sys.Console Sys.Modify VM.Allocate VM.Audit VM.Backup VM.Clone VM.Config.CDROM VM.Config.CPU
	VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.GuestAgent.Audit VM.Migrate
	VM.PowerMgmt VM.Snapshot VM.Snapshot.Rollback`

// listPrivileges maps each privilege to whether it is passed down. Without a path, it lists those with a grant.
func (s *Server) listPrivileges(c *call) (any, error) {
	paths, reply := []string{c.params["path"]}, object{}
	if !c.has("path") {
		paths = append(strings.Fields("/ /access /nodes /pool /sdn /storage /vms"), sortedKeys(c.user.Privileges)...)
	}
	for _, path := range paths {
		id, _ := strconv.Atoi(strings.TrimPrefix(path, "/vms/"))
		held := object{}
		for privilege := range strings.FieldsSeq(allPrivileges) {
			if c.user.has(path, privilege) || id != 0 && s.needOnID(c.user, id, privilege) == nil {
				held[privilege] = flag(id == 0)
			}
		}
		if len(held) > 0 || c.has("path") {
			reply[path] = held
		}
	}
	return reply, nil
}

package pvesim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"unicode"
)

// Pool is a resource pool. Its guests are not listed here, since each guest records its own pool.
type Pool struct {
	Comment  string
	Storages []string
}

func (s *Server) hasPool(name string) bool {
	_, exists := s.pools[name]
	return exists
}

func (s *Server) poolGuests(name string) []int {
	return slices.DeleteFunc(sortedKeys(s.guests), func(id int) bool { return s.guests[id].pool != name })
}

func (s *Server) describePool(name string) (object, error) {
	if !s.hasPool(name) {
		return nil, die("pool '%s' does not exist", name)
	}
	members := s.guestEntries(func(g *guest) bool { return g.pool == name })
	for _, storage := range s.pools[name].Storages {
		members = append(members, object{"id": "storage/n1/" + storage, "type": "storage", "node": "n1", "storage": storage})
	}
	entry := object{"poolid": name, "members": members}
	setIfAny(entry, Config{"comment": s.pools[name].Comment})
	return entry, nil
}

func (s *Server) readPool(c *call) (any, error) {
	entry, err := s.describePool(c.params["poolid"])
	return entry, cmp.Or(c.user.need("/pool/"+c.params["poolid"], "Pool.Audit"), err)
}

// listPools asks for no privilege if it is given a name.
func (s *Server) listPools(c *call) (any, error) {
	if c.has("poolid") {
		entry, err := s.describePool(c.params["poolid"])
		return []object{entry}, err
	}
	list := []object{}
	for _, name := range sortedKeys(s.pools) {
		if entry, _ := s.describePool(name); c.user.has("/pool/"+name, "Pool.Audit") {
			delete(entry, "members")
			list = append(list, entry)
		}
	}
	return list, nil
}

func (s *Server) createPool(c *call) (any, error) {
	name := c.params["poolid"]
	switch parent, err := path.Dir(name), c.user.need("/pool/"+name, "Pool.Allocate"); {
	case err != nil:
		return nil, err
	case s.hasPool(name):
		return nil, die("create pool failed: pool '%s' already exists", name)
	case parent != "." && !s.hasPool(parent):
		return nil, die("create pool failed: parent '%s' of pool '%s' does not exist", parent, name)
	case !unicode.IsLetter(rune(path.Base(name)[0])):
		return nil, die("create pool failed: pool name must start with a letter")
	}
	s.pools[name] = Pool{Comment: c.params["comment"]}
	return nil, nil
}

// updatePool applies either all of the changes or none.
func (s *Server) updatePool(c *call) (any, error) {
	name, leaves := c.params["poolid"], c.on("delete")
	if err := c.user.need("/pool/"+name, "Pool.Allocate"); err != nil {
		return nil, err
	} else if !s.hasPool(name) {
		return nil, die("update pools failed: pool '%s' does not exist", name)
	}
	var moved []*guest
	for _, member := range splitList(c.params["vms"]) {
		id, _ := strconv.Atoi(member)
		if err := s.checkPoolMove(c, id); err != nil {
			return nil, err
		}
		moved = append(moved, s.guests[id])
	}
	pool := Pool{Comment: s.pools[name].Comment, Storages: slices.Clone(s.pools[name].Storages)}
	for _, storage := range splitList(c.params["storage"]) {
		switch at, err := slices.Index(pool.Storages, storage), c.user.need("/storage/"+storage, "Permissions.Modify", "Datastore.Allocate"); {
		case err != nil:
			return nil, err
		case leaves != (at >= 0):
			return nil, die("update pools failed: Storage '%s' is %s a pool member", storage, map[bool]string{true: "not", false: "already"}[leaves])
		case leaves:
			pool.Storages = slices.Delete(pool.Storages, at, at+1)
		default:
			pool.Storages = append(pool.Storages, storage)
		}
	}
	for _, g := range moved {
		g.pool = map[bool]string{false: name}[leaves]
	}
	if c.has("comment") {
		pool.Comment = c.params["comment"]
	}
	pool.Storages = slices.Sorted(slices.Values(pool.Storages))
	s.pools[name] = pool
	return nil, nil
}

func (s *Server) checkPoolMove(c *call, id int) error {
	g, name := s.guests[id], c.params["poolid"]
	if g == nil {
		return die("update pools failed: no such VMID '%d'", id)
	}
	switch err := c.user.needOnGuest(id, g.pool, "Permissions.Modify", "VM.Allocate"); {
	case err != nil:
		return err
	case c.on("delete") && g.pool != name:
		return die("update pools failed: VM %d is not a pool member", id)
	case c.on("delete"), g.pool == "":
		return nil
	case g.pool == name:
		return die("update pools failed: VM %d is already a pool member", id)
	case !c.on("allow-move"):
		return die("update pools failed: VM %d belongs already to pool '%s' and 'allow-move' is not set", id, g.pool)
	}
	return c.user.need("/pool/"+g.pool, "Pool.Allocate")
}

func (s *Server) deletePool(c *call) (any, error) {
	name := c.params["poolid"]
	if err := c.user.need("/pool/"+name, "Pool.Allocate"); err != nil {
		return nil, err
	} else if !s.hasPool(name) {
		return nil, die("delete pool failed: pool '%s' does not exist", name)
	}
	var contents []string
	for _, other := range sortedKeys(s.pools) {
		if path.Dir(other) == name {
			contents = append(contents, "pool '"+other+"'")
		}
	}
	for _, id := range s.poolGuests(name) {
		contents = append(contents, fmt.Sprint("VM ", id))
	}
	for _, storage := range s.pools[name].Storages {
		contents = append(contents, "storage '"+storage+"'")
	}
	if len(contents) > 0 {
		return nil, die("delete pool failed: pool '%s' is not empty (contains %s)", name, contents[0])
	}
	delete(s.pools, name)
	return nil, nil
}

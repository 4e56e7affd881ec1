package pvesim

import (
	"cmp"
	"slices"
	"strings"
)

func (st Storage) describe() object {
	entry := object{
		"storage": st.Name, "type": "lvmthin", "content": "images,rootdir", "shared": flag(st.Shared),
		"active": 1, "enabled": 1, "total": 4096 * GiB, "used": 96 * GiB, "avail": 4000 * GiB,
	}
	if st.File {
		entry["type"], entry["content"] = "nfs", "images,rootdir,iso,vztmpl,import,backup,snippets"
	}
	if setIfAny(entry, Config{"content": st.Content}); st.DeadBackupShare {
		entry["content"] = "backup"
	}
	return entry
}

// configuration is the storage's entry in the cluster's file, which has no usage.
func (st Storage) configuration() object {
	described := st.describe()
	entry := object{"storage": st.Name, "type": described["type"], "content": described["content"], "digest": strings.Repeat("0", 40)}
	if setIfAny(entry, Config{"nodes": st.Node}); st.Shared {
		entry["shared"], entry["prune-backups"] = 1, cmp.Or(st.Retention, "keep-all=1")
	}
	return entry
}

func (a Account) maySeeStorage(name string) error {
	return a.need("/storage/"+name, "Datastore.Audit", "Datastore.AllocateSpace")
}

func (s *Server) listStorages(c *call) (any, error) {
	list := []object{}
	for _, name := range sortedKeys(s.storages) {
		storage := s.storages[name]
		entry := storage.describe()
		holds := func(content string) bool { return strings.Contains(entry["content"].(string), content) }
		switch {
		case c.user.maySeeStorage(name) != nil, cmp.Or(c.params["storage"], name) != name,
			c.has("content") && !slices.ContainsFunc(splitList(c.params["content"]), holds), c.has("type") && c.params["type"] != entry["type"]:
			continue
		case c.node != "" && storage.DeadBackupShare:
			return nil, refusal(596, "Connection timed out")
		case c.node != "" && cmp.Or(storage.Node, c.node) != c.node:
			entry["enabled"], entry["active"] = 0, 0
		case c.node == "":
			entry = storage.configuration()
		}
		list = append(list, entry)
	}
	return list, nil
}

func (s *Server) readStorage(c *call) (any, error) {
	storage, err := s.storage(c.params["storage"])
	return storage.configuration(), cmp.Or(c.user.need("/storage/"+c.params["storage"], "Datastore.Allocate"), err)
}

func (s *Server) storageStatus(c *call) (any, error) {
	storage, err := s.storage(c.params["storage"])
	return storage.describe(), cmp.Or(c.user.maySeeStorage(c.params["storage"]), err)
}

// isListedFor leaves out the disks and backups of guests on which the user lacks the privileges.
func (s *Server) isListedFor(user Account, v *Volume) bool {
	switch storage := "/storage/" + storageName(v.ID); {
	case user.has(storage, "Datastore.Allocate"):
	case v.Of != 0:
		return s.mayUseBackup(user, v) == nil
	case v.Owner != 0:
		return user.has(storage, "Datastore.Audit") && s.needOnID(user, v.Owner, "VM.Config.Disk") == nil
	}
	return true
}

func (s *Server) listVolumes(c *call) (any, error) {
	if _, err := s.storageStatus(c); err != nil {
		return nil, err
	}
	list := []object{}
	for _, v := range s.sortedVolumes() {
		content, owner := v.content(), cmp.Or(v.Owner, v.Of)
		if g := s.guests[v.Owner]; g != nil && g.kind == kindContainer {
			content = "rootdir"
		}
		if !s.isListedFor(c.user, v) || storageName(v.ID) != c.params["storage"] || cmp.Or(v.Node, c.node) != c.node ||
			c.number("vmid", owner) != owner || cmp.Or(c.params["content"], content) != content {
			continue
		}
		entry := object{"volid": v.ID, "size": v.Size, "format": v.Format, "content": content}
		for key, number := range map[string]int64{"vmid": int64(owner), "ctime": v.Time, "protected": int64(flag(v.Protected))} {
			if number != 0 {
				entry[key] = number
			}
		}
		setIfAny(entry, Config{"notes": v.Notes})
		list = append(list, entry)
	}
	return list, nil
}

func (s *Server) readVolume(c *call) (any, error) {
	if _, err := s.storageStatus(c); err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(c.params["volume"], c.params["storage"]+":")
	v, err := s.existingVolume(c.node, c.params["storage"]+":"+name)
	if err != nil {
		return nil, err
	}
	return object{"path": v.path(), "size": v.Size, "used": v.Size, "format": v.Format}, nil
}

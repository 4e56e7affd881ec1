package pvesim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// AddReplication adds the job ID-0, which replicates a guest to a node. The job never runs.
func (s *Server) AddReplication(id int, target string) {
	defer s.enter()()
	s.mustFind(id).replicatedTo = target
}

// AddBackupJob adds a job that lists some guests. The job never runs.
func (s *Server) AddBackupJob(name string, ids ...int) {
	defer s.enter()()
	s.backupJobs[name] = ids
}

func (s *Server) listReplication(c *call) (any, error) {
	list := []object{}
	for _, id := range sortedKeys(s.guests) {
		if g := s.guests[id]; g.replicatedTo != "" && c.user.sees(g) {
			list = append(list, object{"id": fmt.Sprint(id, "-0"), "guest": id, "jobnum": 0, "type": "local", "target": g.replicatedTo})
		}
	}
	return list, nil
}

func (s *Server) listBackupJobs(c *call) (any, error) {
	list := []object{}
	for _, name := range sortedKeys(s.backupJobs) {
		var ids []string
		for _, id := range s.backupJobs[name] {
			ids = append(ids, strconv.Itoa(id))
		}
		list = append(list, object{"id": name, "type": "vzdump", "vmid": strings.Join(ids, ",")})
	}
	return list, c.user.need("/", "Sys.Audit")
}

// purgeBackupJobs also drops a job that is left without guests.
func (s *Server) purgeBackupJobs(id int) {
	for name, ids := range s.backupJobs {
		if s.backupJobs[name] = slices.DeleteFunc(ids, func(member int) bool { return member == id }); len(s.backupJobs[name]) == 0 {
			delete(s.backupJobs, name)
		}
	}
}

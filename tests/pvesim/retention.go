package pvesim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Zone is the time zone of every node. It is far from UTC, so that a client that confuses the two is noticed.
var Zone = time.FixedZone("Etc/GMT-9", 9*60*60)

func (s *Server) readTime(c *call) (any, error) {
	now := time.Now().In(Zone)
	zone, offset := now.Zone()
	return object{"timezone": zone, "time": now.Unix(), "localtime": now.Unix() + int64(offset)}, c.user.need("/nodes/"+c.node, "Sys.Audit")
}

func (s *Server) dumpDefaults(c *call) (any, error) {
	storage, err := s.storageOn(c.node, c.params["storage"])
	defaults := object{"storage": storage.Name, "mode": "snapshot", "remove": 1, "prune-backups": cmp.Or(storage.Retention, "keep-all=1")}
	return defaults, cmp.Or(c.user.maySeeStorage(c.params["storage"]), err)
}

// pruneBackups spares protected and renamed backups, and those of the other type of guest.
func (s *Server) pruneBackups(c *call, g *guest, newest *Volume) {
	rule := parse("retention", cmp.Or(c.params["prune-backups"], s.storages[c.params["storage"]].Retention))
	name := regexp.MustCompile(fmt.Sprintf(`^%s:backup/vzdump-%s-%d-[\d_]{10}-[\d_]{8}\.`, storageName(newest.ID), g.kind, newest.Of))
	series := slices.DeleteFunc(s.sortedVolumes(), func(v *Volume) bool { return v.Node != newest.Node || !name.MatchString(v.ID) || v.Protected })
	slices.SortStableFunc(series, func(a, b *Volume) int { return cmp.Compare(b.Time, a.Time) })

	stays := map[*Volume]bool{}
	for _, unit := range []string{"last", "hourly", "daily", "weekly", "monthly", "yearly"} {
		left, _ := strconv.Atoi(rule["keep-"+unit])
		for _, group := range byPeriod(series, unit) {
			open := slices.DeleteFunc(slices.Clone(group), func(v *Volume) bool { _, judged := stays[v]; return judged })
			if left > 0 && len(open) > 0 && !slices.ContainsFunc(group, func(v *Volume) bool { return stays[v] }) {
				for i, v := range open {
					stays[v] = i == 0
				}
				left--
			}
		}
	}
	for _, v := range series {
		if len(stays) > 0 && !stays[v] {
			s.free(v)
		}
	}
}

// byPeriod splits backups that are sorted by time.
func byPeriod(series []*Volume, unit string) (groups [][]*Volume) {
	var previous [2]int
	for _, v := range series {
		at := time.Unix(v.Time, 0).In(Zone)
		weeksYear, week := at.ISOWeek()
		period := map[string][2]int{
			"last": {0, int(v.Time)}, "hourly": {at.Year(), at.YearDay()*24 + at.Hour()}, "daily": {at.Year(), at.YearDay()},
			"weekly": {weeksYear, week}, "monthly": {at.Year(), int(at.Month())}, "yearly": {at.Year()},
		}[unit]
		if period != previous {
			groups, previous = append(groups, nil), period
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], v)
	}
	return groups
}

package lxdobjects_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

var forced = args{"state": "absent", "force": true}

func TestSafetyBlankSelectorsDestroyNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p, v, network := s.profile(), s.volume(), s.network()
		p.byHand(nil)
		v.byHand(nil)
		network.byHand(args{"type": "macvlan", "config": args{"parent": "lxdbr0"}})
		file, fingerprint := imageFile(t)
		image := s.image(fingerprint, args{"path": file, "aliases": unique("a")})
		image.want(nil).OK(t)
		planted := p.plantSecret("user.password").With(plantFile(t, v.folder()))
		for _, o := range []thing{p, v, network, image} {
			o.foresees(args{"project": "", "state": "absent"}, "project is blank", "default")
		}
		v.foresees(args{"target": "", "state": "absent"}, "target is blank")
		v.foresees(args{"remote": "", "state": "absent"}, "remote is blank")
		p.foresees(args{"project": "", "config": args{"user.a": 1}}, "project is blank")
		p.foresees(args{"project": "", "merge_profile": true, "config": args{"user.password": nil}}, "project is blank")
		snapshot := s.snapshot(s.instance("default", nil))
		snapshot.byHand(nil)
		snapshot.foresees(args{"project": "", "expiry": "1H"}, "project is blank")
		image.foresees(args{"project": "", "aliases": []string{}, "purge_aliases": true}, "project is blank")
		image.foresees(args{"aliases": []string{""}, "purge_aliases": true}, "aliases has a blank entry")
		p.converges(args{"project": "", "merge_profile": true, "config": args{"user.a": 1}})
		planted.Intact(t)
	})
}

func TestSafetyNothingIsRemovedThroughAProjectThatOnlySharesIt(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		j, p := s.project(), s.profile()
		j.byHand(args{"config": args{"features.profiles": "false", "features.images": "false"}})
		p.byHand(nil)
		planted := p.plantSecret("user.password")
		p.foresees(args{"project": j.name, "config": args{"user.a": 1}}, "would remove settings", "belongs to the default project")
		planted.Intact(t)

		file, fingerprint := imageFile(t)
		image := s.image(fingerprint, args{"path": file})
		image.want(args{"aliases": unique("a")}).OK(t)
		image.foresees(args{"project": j.name, "purge_aliases": true}, "belongs to the default project")
	})
}

func TestSafetyVolumeDeletionListsSnapshotsAndBackups(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		v := s.volume()
		v.byHand(nil)
		s.post(v.path+"/snapshots", args{"name": "monday"})
		s.post(v.path+"/backups", args{"name": "weekly"})
		deleted := v.converges(absent)
		require.Equal(t, []string{"monday"}, deleted.Strings("diff", "before", "snapshots"))
		require.Equal(t, []string{"weekly"}, deleted.Strings("diff", "before", "backups"))
	})
}

func TestSafetyVolumeInUseIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		v := s.volume()
		v.byHand(nil)
		planted := plantFile(t, v.folder())
		attached := s.instanceOn(args{"pool": "default", "source": v.name})
		v.blocked(forced, `in use by instance "`+attached+`"`)
		s.Query(t, "DELETE", "/1.0/instances/"+attached, nil, nil)

		byPath := s.instanceOn(args{"source": v.folder()})
		v.blocked(absent, `in use by instance "`+byPath+`" through `+v.folder(), "force: true")
		planted.Intact(t)
		require.Contains(t, v.converges(forced).Warnings(), byPath)
		require.NotNil(t, s.get("instances/"+byPath))
	})
}

func TestSafetyNetworkDeletionMindsForwardsAndOtherProgramsPorts(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		n, port := s.network(), unique("tap")
		n.byHand(args{"config": args{"ipv4.address": "10.78.0.1/24", "ipv6.address": "none", "bridge.mtu": "1400"}})
		s.post(n.path+"/forwards", args{"listen_address": "192.0.2.1"})
		s.Namespace.Run(t, "ip", "link", "add", port, "master", n.name, "type", "veth", "peer", "name", port+"p")
		n.blocked(absent, `in use by host interface "`+port+`"; `)
		require.Equal(t, []string{"192.0.2.1"}, n.converges(forced).Strings("diff", "before", "forwards"))
		s.Namespace.Run(t, "ip", "link", "delete", port)
	})
}

func TestSafetyProjectsOwnProfileIsListedWhenItGoes(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		for _, options := range []args{absent, config("features.profiles", false)} {
			j := s.project()
			j.byHand(nil)
			profile := thing{site: s, path: "profiles/default?project=" + j.name}
			profile.edit(func(object harness.Result) { object["config"] = args{"user.a": "1", "user.password": "hunter2"} })
			require.Equal(t, args{"user.a": "1", "user.password": "(hidden)"}, j.converges(options).At("diff", "before", "profiles", "default", "config"))
		}
	})
}

func TestSafetyProfileThatAnImageNamesIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		p.byHand(nil)
		file, fingerprint := imageFile(t)
		image := s.image(fingerprint, nil)
		s.upload(file, "default")
		image.edit(func(object harness.Result) { object["profiles"] = []string{p.name} })
		p.blocked(absent, "in use by image "+fingerprint[:12])
		p.converges(forced)
		require.NotNil(t, image.state())
	})
}

package image

import (
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	const fingerprint = "0123456789abcdef"
	with := func(aliases ...string) observation {
		have := observation{images: []*api.Image{{Fingerprint: fingerprint}}, holders: map[string]string{}}
		for _, alias := range aliases {
			have.images[0].Aliases, have.holders[alias] = append(have.images[0].Aliases, api.ImageAlias{Name: alias}), fingerprint
		}
		return have
	}
	plantest.Run(t, &lxd.Client{Project: "default"}, func() plantest.Planner[*lxd.Client, observation] { return new(Wish) }, args{"aliases": "base"}, map[string]plantest.Case[observation]{
		"new":                        {Args: args{"source": "images:debian/12"}, Actions: "create, set_alias", After: args{"aliases/base": module.Unknown}},
		"nothing to bring it from":   {Missing: "no image goes by"},
		"there":                      {Have: with("base")},
		"another alias":              {Have: with("old"), Actions: "set_alias"},
		"purged aliases":             {Args: args{"purge_aliases": true}, Have: with("base", "old"), Actions: "delete_alias"},
		"public":                     {Args: args{"public": true}, Have: with("base"), Actions: "update", After: args{"public": true}},
		"absent":                     {Args: args{"state": "absent"}, Have: with("base"), Actions: "delete"},
		"absent under another alias": {Args: args{"state": "absent", "fingerprint": fingerprint}, Have: with("old"), Refusal: "drop whichever option is wrong"},
	})
}

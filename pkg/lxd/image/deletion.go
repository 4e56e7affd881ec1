package image

import (
	"context"
	"fmt"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planDeletion does not check for instances made from the image, since each has its own copy of the files.
func (t *Wish) planDeletion(plan *module.Plan, have observation) error {
	plan.Destructive = true
	if have.images == nil {
		return nil
	}
	for i, image := range have.images {
		changes := []module.Change{module.Changed(image.Fingerprint, nil, "other_images", image.Fingerprint)}
		if i == 0 {
			changes = append(lxd.ConfigChanges(image.Properties, nil, "properties"),
				module.Changed(object.Present, object.Absent, "state"), module.Changed(image.Fingerprint, nil, "fingerprint"))
		}
		for _, alias := range image.Aliases {
			changes = append(changes, module.Changed(image.Fingerprint, nil, "aliases", alias.Name))
		}
		plan.Destroy("delete", func(ctx context.Context) error { return t.delete(ctx, image.Fingerprint) }, changes...)
	}
	plan.Predicted = module.Data{"image": module.Data{}}
	if err := t.checkAliasesAgree(have); err != nil {
		return err
	}
	return have.scope.Owns()
}

// checkAliasesAgree refuses a deletion whose aliases mean another image than its other options do.
func (t *Wish) checkAliasesAgree(have observation) error {
	const remedy = "drop whichever option is wrong"
	agreed := len(t.aliases) == 0
	for _, alias := range t.aliases {
		holder := have.holders[alias]
		if holder == "" {
			continue
		}
		if agreed = slices.ContainsFunc(have.images, func(image *api.Image) bool { return image.Fingerprint == holder }); !agreed {
			return fmt.Errorf("the task picks image %.12s, but alias %q points at image %.12s; %s", have.image().Fingerprint, alias, holder, remedy)
		}
	}
	for _, image := range have.images {
		if !agreed && len(image.Aliases) > 0 {
			return fmt.Errorf("the task picks image %.12s, which goes by %s and not by %s; %s",
				image.Fingerprint, module.Abridge(aliasNames(image)), module.Abridge(t.aliases), remedy)
		}
	}
	return nil
}

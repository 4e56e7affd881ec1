package certificate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

type observation struct {
	// entry is nil if the server does not trust the client.
	entry *api.Certificate
	// inUse means that the task itself is connected with the entry.
	inUse bool
	// namesakes are the other entries with the task's name.
	namesakes []string
	tokens    []token
	noFile    error
	missing   []error
}

// Observe lists the trust store. If the task concerns tokens, it also lists the server's jobs, which hold them.
func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	if t.given != "" && t.certificate == nil {
		if err := t.readCertificate(); errors.Is(err, lxd.ErrNoFile) {
			have.noFile = err
		} else if err != nil {
			return have, err
		}
	}
	// Tokens are read before the trust store, so that a client which enrols meanwhile shows up in at least one of the two.
	if t.token || t.state == object.Absent && t.name != "" {
		if have.tokens, err = t.readTokens(ctx); err != nil {
			return have, err
		}
	}
	var all []*api.Certificate
	if err := t.client.Get(ctx, lxd.Path("certificates")+"?recursion=1", &all); err != nil {
		return have, err
	}
	for _, entry := range all {
		switch {
		case !t.means(entry):
			if t.name != "" && entry.Name == t.name {
				have.namesakes = append(have.namesakes, fmt.Sprintf("%.12s", entry.Fingerprint))
			}
		case have.entry != nil:
			return have, fmt.Errorf("the task fits several entries, such as %.12s and %.12s; pick one with fingerprint", have.entry.Fingerprint, entry.Fingerprint)
		default:
			have.entry = entry
		}
	}
	own, err := t.client.OwnFingerprint()
	if have.inUse = have.entry != nil && have.entry.Fingerprint == own; err != nil || t.state == object.Absent {
		return have, err
	}
	if t.token && have.entry == nil {
		if info, err := t.client.Info(ctx); err != nil {
			return have, err
		} else if address, _ := info.Config["core.https_address"].(string); address == "" && len(info.Environment.Addresses) == 0 {
			have.missing = append(have.missing, errors.New("the server issues no token while it does not listen on the network; set its core.https_address first"))
		}
	}
	for _, project := range t.projects {
		if have.entry != nil && slices.Contains(have.entry.Projects, project) {
			continue
		}
		if exists, err := new(lxd.Catalog).HasProject(ctx, t.client.In(project)); err != nil {
			return have, err
		} else if !exists {
			have.missing = append(have.missing, lxd.Missing(lxd.Project, project))
		}
	}
	return have, nil
}

func (t *Wish) means(entry *api.Certificate) bool {
	if t.fingerprint != "" {
		return strings.HasPrefix(entry.Fingerprint, t.fingerprint)
	}
	return t.given == "" && entry.Name == t.name
}

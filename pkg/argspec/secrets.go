package argspec

import (
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// hidden replaces a secret in an error. Masking the result later would miss a secret that the error has respelled.
const hidden = "********"

func shown(value any, secret bool) string {
	if secret {
		return hidden
	}
	return pyvalue.Str(value)
}

func (o Option) holdsSecret() bool {
	return o.Secret || (o.Sub != nil && slices.ContainsFunc(o.Sub.resolved().Options, Option.holdsSecret))
}

// collectSecrets reads the arguments as they were given, under every name of each option.
func (v *validation) collectSecrets(spec Spec, values map[string]any) {
	for _, option := range spec.Options {
		for _, name := range slices.Concat([]string{option.Name}, option.Aliases) {
			switch value := values[name]; {
			case value == nil:
			case option.Secret:
				v.addSecret(value)
			case option.holdsSecret():
				v.collectSubSecrets(option.Sub.resolved(), value)
			}
		}
	}
}

func (v *validation) collectSubSecrets(sub Spec, value any) {
	for _, item := range itemsOf(value) {
		if dict, err := toDict(item); err == nil {
			v.collectSecrets(sub, dict)
		} else {
			v.addSecret(item) // any part of it may be the secret
		}
	}
}

// addSecret skips a value of zero, as Ansible does. Masking it would hide every 0 in the result.
func (v *validation) addSecret(value any) {
	if !pyvalue.Equal(value, 0) {
		v.addSecretParts(value)
	}
}

func (v *validation) addSecretParts(value any) {
	switch parts := value.(type) {
	case nil, bool:
	case []any:
		for _, part := range parts {
			v.addSecretParts(part)
		}
	case map[string]any:
		for _, part := range parts {
			v.addSecretParts(part)
		}
	default:
		if text := pyvalue.Str(value); text != "" {
			v.Secrets = append(v.Secrets, text)
		}
	}
}

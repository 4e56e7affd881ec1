package lxd

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// IsSensitive tells whether a configuration key's value must not be shown. Case does not matter.
func IsSensitive(key string) bool {
	key = strings.TrimPrefix(strings.ToLower(key), "initial.")
	startsWith := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	switch {
	case key == "core.https_allowed_credentials": // This one is a switch.
		return false
	case module.IsSecretName(key), key == "acme.provider.environment",
		endsInAny(key, "user-data", "vendor-data", "meta-data", "network-config", "_key", "-key"),
		slices.ContainsFunc([]string{"environment.", "systemd.credential", "smbios11."}, startsWith):
		return true
	case startsWith("peers."): // A network zone's peer has a TSIG key.
		return strings.HasSuffix(key, ".key")
	}
	// In a user's own key, the word that marks a secret can stand anywhere, as in user.password_db.
	return startsWith("user.") && slices.ContainsFunc(strings.FieldsFunc(key, unicode.IsPunct), module.IsSecretName)
}

// ShownConfig returns a copy of a configuration for the task's result, with secrets only if it asks for them. It is never nil.
func ShownConfig(run *module.Run, config map[string]string) map[string]string {
	shown := make(map[string]string, len(config))
	for key, value := range config {
		if IsSensitive(key) && !run.Reveals() {
			value = module.Hidden
		}
		if !isRecord(key) {
			shown[key] = value
		}
	}
	return shown
}

// ShownDevices is ShownConfig for each device.
func ShownDevices(run *module.Run, devices Devices) Devices {
	shown := make(Devices, len(devices))
	for name, device := range devices {
		shown[name] = ShownConfig(run, device)
	}
	return shown
}

// scrubbed is an error with another text.
type scrubbed struct {
	error
	text string
}

func (e scrubbed) Error() string { return e.text }
func (e scrubbed) Unwrap() error { return e.error }

// Scrub hides the configurations' sensitive values in an error, since a server may quote a value that it refuses.
func Scrub(err error, configs ...map[string]string) error {
	if err == nil {
		return nil
	}
	return scrubbed{err, scrubText(err.Error(), configs...)}
}

func scrubText(text string, configs ...map[string]string) string {
	// A shorter value is hidden only between quotes, because it could also be part of an ordinary word.
	const distinctive = 6
	var secrets []string
	for _, config := range configs {
		for key, value := range config {
			if !IsSensitive(key) || value == "" {
				continue
			}
			quoted := strconv.Quote(value)
			secrets = append(secrets, quoted, "'"+value+"'", "`"+value+"`")
			if len(value) >= distinctive {
				secrets = append(secrets, value, quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, module.Hidden)
	}
	return text
}

// Conceal keeps sensitive configuration out of the result's invocation. Tasks get it by embedding Connection.
func (*Connection) Conceal(args map[string]any) map[string]any {
	if args == nil {
		return nil
	}
	shown := conceal(args, func(key string, _ any) bool { return IsSensitive(key) }).(map[string]any)
	for name, value := range args {
		if text, ok := value.(string); ok && strings.Contains(text, "PRIVATE KEY") {
			shown[name] = module.Hidden
		}
	}
	return shown
}

// ConcealReply copies a server's description of an object, without the sensitive values at any depth.
func ConcealReply(object map[string]any) map[string]any {
	// Only plain values are hidden. A map under such a key may be a device that happens to be named "secrets".
	return conceal(object, func(key string, value any) bool {
		_, isMap := value.(map[string]any)
		return !isMap && IsSensitive(key)
	}).(map[string]any)
}

// conceal copies a decoded JSON value, hiding what stands under the keys that hide picks.
func conceal(value any, hide func(key string, value any) bool) any {
	switch v := value.(type) {
	case map[string]any:
		shown := make(map[string]any, len(v))
		for key, item := range v {
			// A configuration that is still text, such as k=v pairs, may hold any key.
			_, isText := item.(string)
			unparsed := isText && slices.Contains([]string{"config", "devices", "member_config", "properties"}, key)
			switch {
			case (hide(key, item) || unparsed) && item != nil && item != "":
				shown[key] = module.Hidden
			case key == "config":
				// Keys that were nested by mistake, as in environment: {DSN: x}, lack the prefix that marks them.
				shown[key] = conceal(item, func(key string, value any) bool {
					_, isMap := value.(map[string]any)
					_, isList := value.([]any)
					return isMap || isList || hide(key, value)
				})
			default:
				shown[key] = conceal(item, hide)
			}
		}
		return shown
	case []any:
		shown := make([]any, len(v))
		for i, item := range v {
			shown[i] = conceal(item, hide)
		}
		return shown
	}
	return value
}

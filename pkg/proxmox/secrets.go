package proxmox

import (
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// isSecretKey tells whether a key's value is only shown with reveal. QEMU's arguments, and a container's environment and raw
// LXC keys, are hidden whole, because they can hold secrets in too many forms.
func isSecretKey(key string) bool {
	return slices.Contains([]string{"cipassword", "args", "env", "lxc"}, key)
}

// hideArguments keeps QEMU's arguments out of the task logs that errors quote. It hides each word separately, since the
// server requotes each word and QEMU only repeats the one that it refuses.
func (c *Client) hideArguments(arguments string) {
	// A shorter word would be found in ordinary text.
	const shortest = 8
	if c.run.Reveals() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", "'", "").Replace(arguments)) {
		if len(word) >= shortest && word[0] != '-' && !slices.Contains(c.hiddenWords, word) {
			c.hiddenWords = append(c.hiddenWords, word)
		}
	}
	// A word that contains another must go first.
	slices.SortFunc(c.hiddenWords, func(a, b string) int { return len(b) - len(a) })
}

func (c *Client) withoutArguments(text string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, word := range c.hiddenWords {
		text = strings.ReplaceAll(text, word, module.Hidden)
	}
	return text
}

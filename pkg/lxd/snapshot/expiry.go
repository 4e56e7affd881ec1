package snapshot

import (
	"fmt"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
)

const never = "never"

// expiry is either a span from a snapshot's creation or a fixed moment. The zero moment means never.
type expiry struct {
	span   string
	moment time.Time
}

// parseExpiry returns nil for no text.
func parseExpiry(given string) (*expiry, error) {
	text := strings.Join(strings.Fields(given), " ")
	if text == "" {
		return nil, nil
	} else if strings.EqualFold(text, never) {
		return &expiry{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && isPlausible(moment) {
			return &expiry{moment: moment.UTC()}, nil
		}
	}
	now := time.Now()
	if end, err := shared.GetExpiry(now, text); err == nil && end.After(now) && isPlausible(end) {
		return &expiry{span: text}, nil
	}
	return nil, fmt.Errorf("expiry %q is not valid; write never, a time such as 2031-05-01T12:00:00Z, or a span such as 1d 12H (units: S M H d w m y)", given)
}

// isPlausible rejects a time that the server would treat as "never", or that JSON cannot represent.
func isPlausible(moment time.Time) bool { return moment.Unix() > 0 && moment.Year() < 9000 }

// of returns the moment at which a snapshot with this creation time expires.
func (e *expiry) of(created time.Time) time.Time {
	if e.span == "" {
		return e.moment
	}
	end, _ := shared.GetExpiry(created.UTC(), e.span) // parseExpiry or the server has validated the span
	return end
}

func (e *expiry) String() string {
	if e.span != "" {
		return e.span + " after it is taken"
	}
	return showExpiry(e.moment)
}

// showExpiry also serves for comparing, as it drops what is finer than a second.
func showExpiry(moment time.Time) string {
	if moment.Unix() <= 0 {
		return never
	}
	return moment.UTC().Format(time.RFC3339)
}

package snapshot

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var taken = time.Date(2031, 1, 10, 12, 0, 0, 0, time.UTC)

func TestExpiry(t *testing.T) {
	for given, want := range map[string]string{
		" Never\n":                  never,
		"1d  12H":                   "2031-01-12T00:00:00Z",
		"90M":                       "2031-01-10T13:30:00Z",
		"1m":                        "2031-02-10T12:00:00Z",
		"2031-05-01":                "2031-05-01T00:00:00Z",
		"2031-05-01T12:00:00":       "2031-05-01T12:00:00Z",
		"2031-05-01 12:00":          "2031-05-01T12:00:00Z",
		"2031-05-01T12:00:00+02:00": "2031-05-01T10:00:00Z",
	} {
		parsed, err := parseExpiry(given)
		require.NoError(t, err, given)
		require.Equal(t, want, showExpiry(parsed.of(taken)), given)
	}
	for _, given := range []string{"7", "0d", "-1d", "12h", "1 week", "99999y", "1970-01-01", "01.05.2031"} {
		_, err := parseExpiry(given)
		require.ErrorContains(t, err, "is not valid", given)
	}
}

func FuzzExpiry(f *testing.F) {
	for _, seed := range []string{"never", "1w 2d", "2031-05-01 12:00:00+02:00", "9999999999999H"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		parsed, err := parseExpiry(given)
		if err != nil || parsed == nil {
			return
		}
		moment := parsed.of(taken)
		_, err = json.Marshal(moment)
		require.NoError(t, err)
		require.Equal(t, parsed.String() == never, showExpiry(moment) == never)
	})
}

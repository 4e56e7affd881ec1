package pyvalue

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Int reads text as Python's Decimal does, and takes it if it is whole: 010, 1_000, 2.0, 1e3.
// The error is strconv.ErrSyntax, or strconv.ErrRange beyond 64 bits.
func Int(text string) (int64, error) {
	const maxDigits = 19

	text = strings.ToLower(strings.ReplaceAll(asciiDigits(text), "_", ""))
	mantissa, exponent, hasExponent := strings.Cut(text, "e")
	var shift int64
	if hasExponent {
		var err error
		// For an exponent out of range, ParseInt returns the nearest one that fits, which gives the same result here.
		if shift, err = strconv.ParseInt(exponent, 10, 32); errors.Is(err, strconv.ErrSyntax) {
			return 0, strconv.ErrSyntax
		}
	}
	sign := ""
	if strings.HasPrefix(mantissa, "-") || strings.HasPrefix(mantissa, "+") {
		sign, mantissa = mantissa[:1], mantissa[1:]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := whole + fraction
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, strconv.ErrSyntax
	}
	significant := strings.TrimRight(digits, "0")
	shift += int64(len(whole) - len(significant))
	switch {
	case significant == "":
		return 0, nil
	case shift < 0:
		return 0, strconv.ErrSyntax
	case shift > maxDigits:
		return 0, strconv.ErrRange
	}
	n, err := strconv.ParseInt(sign+significant+strings.Repeat("0", int(shift)), 10, 64)
	if err != nil {
		return 0, strconv.ErrRange
	}
	return n, nil
}

// Float reads text as Python's float does, but for NaN and infinity, which JSON cannot hold.
func Float(text string) (float64, bool) {
	text, ok := withoutUnderscores(asciiDigits(text))
	if !ok || strings.ContainsAny(text, "xX") {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

// withoutUnderscores drops the underscores, each of which must stand between two digits.
func withoutUnderscores(text string) (string, bool) {
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && text[i] >= '0' && text[i] <= '9' }
	for i := range len(text) {
		if text[i] == '_' && (!isDigit(i-1) || !isDigit(i+1)) {
			return "", false
		}
	}
	return strings.ReplaceAll(text, "_", ""), true
}

// asciiDigits trims text and respells other scripts' digits, such as the full-width ones.
func asciiDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII || !unicode.IsDigit(r) {
			return r
		}
		// Unicode keeps every set of digits in one run from zero to nine.
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}, strings.TrimSpace(text))
}

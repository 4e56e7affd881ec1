package argspec

import "strings"

// Nearest returns the candidate that word is most likely a typo of. It allows one wrong letter in three, and three at most.
// It ignores case and outer spaces. Of equally close candidates, the first wins.
func Nearest(word string, candidates []string) (string, bool) {
	const lettersPerSlip, maxSlips = 3, 3

	typed := []rune(strings.ToLower(strings.TrimSpace(word)))
	nearest, fewest := "", maxSlips+1
	for _, candidate := range candidates {
		meant := []rune(strings.ToLower(candidate))
		longer, shorter := max(len(typed), len(meant)), min(len(typed), len(meant))
		if longer-shorter > maxSlips {
			continue
		}
		if count := slips(typed, meant); count < fewest && count <= longer/lettersPerSlip {
			nearest, fewest = candidate, count
		}
	}
	return nearest, fewest <= maxSlips
}

// slips counts the letters added, dropped, changed or swapped between a and b.
func slips(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			changed := last[j]
			if a[i] != b[j] {
				changed++
			}
			row[j+1] = min(changed, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

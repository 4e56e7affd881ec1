#!/usr/bin/env bash
# Runs every fuzz target for the given time. Go takes only one at a time. A failure does not keep the others from running.
set -euo pipefail
cd "$(dirname "$0")/.."
duration=${1:?usage: fuzz.sh DURATION}

failed=()
while IFS=': ' read -r file _ target; do
	echo "fuzz: $target in $file"
	# By default, Go spends up to a minute on shrinking each interesting input, and tries nothing new meanwhile.
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$duration" -fuzzminimizetime 200x "$(dirname "$file")" </dev/null || failed+=("$target in $file")
done < <(grep -rEo --include='*_test.go' '^func Fuzz\w*' . | sort)

if ((${#failed[@]})); then
	printf 'fuzz: failed: %s\n' "${failed[@]}" >&2
	exit 1
fi

#!/bin/sh
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Runs the cached binary, or says where to put it. Every task sends this file: keep it short.
# The underscores in its name hide it from ansible-doc.
# shellcheck disable=SC3067,SC3028 # every sh has test -O

# A command that ends without this line may be sent again.
[ -z "$BRISK_VIRT_ANNOUNCE" ] || echo brisk-virt-started || exit

PATH=${PATH:+$PATH:}/usr/bin:/bin newline='
'
# Asking Linux directly saves two processes.
{ while read -r key _ uid _ && [ "$key" != Uid: ]; do :; done </proc/self/status && [ "$uid" ]; } 2>/dev/null || uid=$(id -u)
{ read -r system </proc/sys/kernel/arch && system="Linux $system"; } 2>/dev/null || system=$(uname -sm)
name=brisk-virt-$BRISK_VIRT_BUILD-${system% *}-${system#* }

# trusted FOLDER [FILE] sets $real to the folder's physical path. It fails if anyone but
# this user and root could change either, or if FILE lacks the size that ends its name.
trusted() {
	real=$(
		cd -P "$1" && [ -O . ] && [ "${PWD##*/}" = "${1##*/}" ] || exit
		path=$PWD${2:+/$2} size=${2:-0}
		set --
		while [ "$path" ]; do set -- "$@" "$path" && path=${path%/*}; done
		printf '%s\n' "$PWD"
		LC_ALL=C exec find "$@" -prune \( ! -user "$uid" ! -user 0 -o ! -type d ! -size "${size##*.}c" \
			-o \( -perm -020 -o -perm -002 \) ! \( -type d -perm -1000 \) \) -print
	) 2>/dev/null && case $real in *"$newline"*) false ;; esac
}

quote() { printf '"%s"' "$(printf %s "$1" | tr '\000-\037' ' ' | sed 's/[\\"]/\\&/g')"; }

# prepare FOLDER prints why it cannot hold the binary.
prepare() (
	exec 2>/dev/null
	umask 022
	mkdir -p "${1%/*}/" && mkdir -m 700 "$1"
	[ -d "$1" ] || { echo "cannot be created"; exit; }
	trusted "$1" || { echo "could be changed by another user"; exit; }
	probe=$(mktemp "$real/.part.XXXXXX") || { echo "is not writable"; exit; }
	if chmod 700 "$probe"; then "$probe" || echo "is mounted noexec"; fi
	rm -f "$probe"
)

launch() {
	# shellcheck disable=SC2088
	case $BRISK_VIRT_CACHE_DIR in
	"~" | "~/"*) set -- "$HOME${BRISK_VIRT_CACHE_DIR#?}/brisk-virt-$uid" ;;
	?*) set -- "$BRISK_VIRT_CACHE_DIR/brisk-virt-$uid" ;;
	*)
		set -- "/var/tmp/brisk-virt-$uid" "/tmp/brisk-virt-$uid"
		if [ -O "$HOME" ]; then set -- "$HOME/.cache/brisk-virt" "$@"; fi
		;;
	esac
	for folder; do
		for file in "$folder/$name".*; do
			file=${file##*/}
			if [ -x "$folder/$file" ] && trusted "$folder" "$file"; then
				[ "$BRISK_VIRT_PROBE" ] || exec "$real/$file"
				printf '\n{}\n'
				exit
			fi
		done
	done

	cat >/dev/null
	target='' refused='' tools=''
	for folder; do
		reason=$(prepare "$folder")
		if [ -z "$reason" ] && trusted "$folder"; then target=$real/$name && break; fi
		refused="$refused${refused:+, }$folder $reason"
	done
	for tool in xz gzip; do command -v $tool >/dev/null && tools="$tools $tool"; done
	printf '\n{"brisk_virt_miss": {"system": %s, "target": %s, "refused": %s, "tools": "%s"}}\n' \
		"$(quote "$system")" "$(quote "$target")" "$(quote "$refused")" "$tools"
	exit
}

# bash may spill a here-document to disk. When this script is its standard input,
# it skips one line instead and leaves the arguments there for the binary to read.
if [ "$BASH_VERSION" ] && [ -z "${BASH_SOURCE:-}" ]; then read -r _ && launch; fi
launch <<''
<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>


#!/bin/sh
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Usage: install.sh TARGET SHA256 UNPACKER < packed binary
# The action joins these lines with semicolons, for login shells that refuse a newline.
folder=${1%/*} part=''
trap 'rm -f "$part"; cat >/dev/null' EXIT
trap 'exit 1' HUP INT TERM
part=$(mktemp "$folder/.part.XXXXXX") || exit
# Linux caches a file that was written in large blocks in large pages, and then starts it a third faster.
said=$($3 | dd of="$part" obs=4194304 2>&1) || { echo "$said" | sed 1q >&2; exit 1; }
sum=$(sha256sum <"$part" 2>/dev/null || shasum -a 256 <"$part" 2>/dev/null || sha256 <"$part") || exit
[ "${sum%% *}" = "$2" ] || { echo "the upload arrived with the wrong checksum" >&2; exit 1; }
chmod 700 "$part" && mv -f "$part" "$1" && cd "$folder" || exit
# Three stay, so that controllers with different versions do not evict each other's.
# shellcheck disable=SC2012 # find cannot sort by age
ls -dt brisk-virt-* | sed 1,3d | while read -r old; do rm -f "$old"; done
find . -name '.part.*' -mmin +60 -exec rm -f {} + 2>/dev/null || true

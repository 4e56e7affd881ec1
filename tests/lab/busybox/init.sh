#!/bin/sh
# The image's init. It stops at once, where busybox's own takes seconds.
# LXC sends 37 in place of PWR if it finds that signal blocked, as the shell has it for a moment in each wait.
# shellcheck disable=SC2172 # BusyBox's name for this signal depends on its C library
trap '[ -e /ignore-shutdown ] || exit 0' PWR USR1 USR2 37
trap 'reboot -f' INT TERM
export PATH=/bin

while :; do
	for path in /sys/class/net/*; do
		nic=${path##*/}
		read -r index <"$path/ifindex" || continue
		case " $seen " in *" $index "*) continue ;; esac
		seen="$seen $index"
		ip link set "$nic" up
		[ "$nic" = lo ] || udhcpc -f -i "$nic" -t 0 -T 1 -x "hostname:$(hostname)" -s /sbin/dhcp-event >/dev/null 2>&1 &
	done
	sleep 1 &
	wait $!
done

# shellcheck shell=bash disable=SC2154 # setup.sh sets $work and $tools
# The programs and images that take more than one package from the machine's own sources.

provide_incus() {
	have incus && return
	if [ "$(debian_release)" = bookworm ]; then
		install_packages bookworm-backports incus-base/bookworm-backports incus-client/bookworm-backports
	else
		install_packages "" incus-base incus-client
	fi
}

# When root runs it, sshd drops its privileges to this user.
provide_sshd_user() {
	if [ "$(id -u)" != 0 ] || id sshd >/dev/null 2>&1; then return; fi
	on_debian && consent "add the system user sshd, as the package openssh-server would" || return 1
	/usr/sbin/useradd --system --gid nogroup --home-dir /run/sshd --shell /usr/sbin/nologin sshd
}

# Installing openssh-server would upgrade the client to the same version, and enable a service.
provide_sshd() {
	provide_sshd_user || return 1
	have sshd && return
	unpack_packages "$tools/openssh" "" openssh-server openssh-sftp-server libwrap0 libnsl2 || return 1
	cat >"$tools/bin/sshd" <<-EOF
		#!/bin/sh
		LD_LIBRARY_PATH=$(echo "$tools"/openssh/usr/lib/*-linux-gnu) exec "$tools/openssh/usr/sbin/sshd" "\$@"
	EOF
	chmod 755 "$tools/bin/sshd"
}

provide_current_ansible() {
	local env=$tools/ansible-2.20 conda tool
	[ -e "$env/.complete" ] && return
	consent "install ansible 13.4.0 (core 2.20), ansible-lint, ruff and mypy into $env" || return 1
	rm -rf "$env"
	if conda=$(command -v micromamba || command -v mamba || command -v conda); then
		"$conda" create -q -y -p "$env" --override-channels -c conda-forge ansible=13.4.0 ansible-lint ruff mypy >/dev/null || return 1
	else
		python3 -m venv "$env" && "$env/bin/pip" install -q ansible==13.4.0 ansible-lint ruff mypy || return 1
	fi
	for tool in ruff mypy; do ln -sf "$env/bin/$tool" "$tools/bin/"; done
	touch "$env/.complete"
}

# Debian's next release has the newest ansible-core. It is pure Python, and runs on the current one's interpreter.
provide_newest_ansible() {
	local root=$tools/ansible-newest python=$tools/ansible-2.20/bin/python program
	[ -d "$root/bin" ] && return
	[ -x "$python" ] && unpack_packages "$root" forky ansible-core/forky || return 1
	mkdir "$work/bin"
	for program in "$root"/usr/bin/*; do
		printf '#!/bin/sh\nPYTHONPATH=%s exec %s %s "$@"\n' "$root/usr/lib/python3/dist-packages" "$python" "$program" >"$work/bin/${program##*/}"
	done
	chmod 755 "$work"/bin/*
	mv "$work/bin" "$root/bin"
}

provide_mitogen() {
	[ -d "$tools/mitogen" ] || unpack_packages "$tools/mitogen" "" ansible-mitogen python3-mitogen || return 1
	[ -d "$tools/mitogen-newest" ] || unpack_packages "$tools/mitogen-newest" forky ansible-mitogen/forky python3-mitogen/forky
}

provide_proxmoxer() {
	[ -d "$tools/proxmoxer" ] || unpack_packages "$tools/proxmoxer" trixie python3-proxmoxer/trixie
}

# Leaves boot/vmlinuz-* and lib/modules under $tools/kernel.
provide_guest_kernel() {
	[ -d "$tools/kernel" ] && return
	on_debian || return 1
	local image
	image=$(private_apt "" -s --no-install-recommends install linux-image-cloud-amd64 | awk '$1 == "Inst" && $2 ~ /^linux-image-[0-9]/ { print $2 }')
	unpack_packages "$tools/kernel" "" "${image:-linux-image-$(uname -r)}"
}

provide_cloud_init_rootfs() {
	[ -e "$tools/cloud-init-rootfs.tar" ] && return
	on_debian && have mmdebstrap && [ "$(id -u)" = 0 ] || return 1
	echo "setup: building a Debian root file system with cloud-init in $tools" >&2
	# shellcheck disable=SC2016 # mmdebstrap passes the root as $1
	mmdebstrap --quiet --variant=minbase --customize-hook=': >"$1/etc/machine-id"' \
		--include=systemd,systemd-sysv,cloud-init,ifupdown,isc-dhcp-client,iproute2,locales \
		"$(debian_release)" "$work/rootfs.tar" "$(debian_mirror)" || return 1
	mv "$work/rootfs.tar" "$tools/cloud-init-rootfs.tar"
}

# The same files as a disk, for a libvirt guest.
provide_cloud_init_disk() {
	[ -e "$tools/cloud-init-root.img" ] && return
	[ -e "$tools/cloud-init-rootfs.tar" ] && mkdir "$work/guest" && tar -x -f "$tools/cloud-init-rootfs.tar" -C "$work/guest" || return 1
	PATH=$PATH:/usr/sbin:/sbin mkfs.ext4 -q -d "$work/guest" "$work/guest.img" 1G >/dev/null && mv "$work/guest.img" "$tools/cloud-init-root.img"
}

# The lab mounts this root's /usr and /etc over the machine's, inside a daemon's own namespace.
provide_newest_servers() {
	local root=$tools/newest-servers keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	[ -d "$root" ] && return
	on_debian && have mmdebstrap && [ "$(id -u)" = 0 ] || return 1
	echo "setup: building Debian 13 with the Incus and libvirt of its backports in $root" >&2
	rm -rf "$root.partial"
	mmdebstrap --quiet --variant=apt --aptopt='APT::Default-Release "trixie-backports"' \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--include=incus-base,uidmap,skopeo,umoci,docker-registry,ca-certificates,btrfs-progs,e2fsprogs,dnsmasq-base,iptables,nftables,iproute2,mount,procps \
		--include=libvirt-daemon-system,libvirt-daemon-driver-qemu,qemu-system-x86,qemu-system-modules-spice,qemu-system-modules-opengl,qemu-utils,ovmf,swtpm,swtpm-tools,netcat-openbsd \
		--include=libvirt-daemon-driver-storage-logical,libvirt-daemon-driver-storage-disk,libvirt-daemon-driver-storage-iscsi \
		trixie "$root.partial" "deb [signed-by=$keyring] $(debian_mirror) trixie main" \
		"deb [signed-by=$keyring] $(debian_mirror) trixie-backports main" || return 1
	mv "$root.partial" "$root"
}

# Built here, because a linter must come from a Go as new as the code's.
provide_go_tool() {
	[ -x "$tools/bin/$1" ] && return
	echo "setup: building $1 into $tools/bin" >&2
	GOBIN=$tools/bin go install "$2"
}

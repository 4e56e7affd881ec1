---
namespace: brisk
name: virt
version: 2.0.0
readme: README.md
authors:
  - brisk.virt maintainers
description: Fast, idempotent modules for LXD, Incus, libvirt and Proxmox that need no Python on the target.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, virtualization, lxd, incus, libvirt, proxmox]
# For an install from git, which keeps the Go source to build from.
build_ignore:
  - .*
  - "*_test.go"
  - "*/testdata"
  - Makefile
  - build
  - collection
  - dist
  - scripts
  - tests

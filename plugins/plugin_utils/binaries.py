# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find the binaries on the controller."""

from __future__ import annotations

import json
import os
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants

ROOT = Path(__file__).parents[2]
# Go's names for what uname calls the processor, where the two differ.
ARCHITECTURES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "armv7l": "arm",
    "armv8l": "arm",
    "i686": "386",
    "loongarch64": "loong64",
}


class UnavailableError(Exception):
    """No binary can be had for a target."""


def _read_index() -> dict[str, Any] | None:
    try:
        index: dict[str, Any] = json.loads((ROOT / "binaries" / "index.json").read_bytes())
    except FileNotFoundError:
        return None
    return index


def _hash_source() -> str:
    digest = sha256()
    for pattern in ("go.mod", "go.sum", "modules/**/*", "pkg/**/*"):
        for path in sorted(ROOT.glob(pattern)):
            if path.is_file():
                digest.update(bytes(path.relative_to(ROOT)) + sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:24]


# Ansible imports an action before it forks, so these are worked out once for a whole run.
INDEX = _read_index()
BUILD: str = INDEX["build"] if INDEX else _hash_source()


def platform_of(system: str) -> str:
    """Translate `uname -sm` into Go's terms, and make sure that a binary can be had for it."""
    kernel, _sep, machine = system.lower().partition(" ")
    platform = f"{kernel}-{ARCHITECTURES.get(machine, machine)}"
    if not platform.replace("-", "").replace("_", "").isalnum():
        raise UnavailableError(f"the target calls its platform {system!r}, which is not one that Go knows")
    if INDEX is not None and platform not in INDEX["platforms"]:
        raise UnavailableError(
            f"this package has no binary for {platform} ({system}), only for {', '.join(INDEX['platforms'])}; "
            f"build one with `make dist PLATFORMS={platform.replace('-', '/')}`, "
            "or delegate the task to a host that can reach the server"
        )
    return platform


def cached_path(name: str) -> Path:
    """Return the place of a file in the controller's cache."""
    return Path(constants.ANSIBLE_HOME, "brisk-virt", BUILD, name).expanduser()


def is_whole(path: Path) -> bool:
    """Tell whether a file of the controller's cache exists, and has its size if that is known. A power cut can shorten it."""
    entry = INDEX and INDEX["platforms"].get(path.name)
    return path.exists() and (not entry or path.stat().st_size == entry["size"])


def controller_binary() -> Path:
    """Return the binary for this machine, ready to run."""
    uname = os.uname()
    platform = platform_of(f"{uname.sysname} {uname.machine}")
    if is_whole(path := cached_path(platform)):
        return path
    from .packing import plain_binary  # only the first run needs it, and its imports are slow

    return plain_binary(platform)

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Make a binary ready for use: unpack it from a release or build it from the source, and pack it for a target."""

from __future__ import annotations

import fcntl
import gzip
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Callable, NamedTuple

from ansible.utils.display import Display

from .binaries import INDEX, ROOT, UnavailableError, cached_path, is_whole, platform_of

KEPT_BUILDS = 3


class Binary(NamedTuple):
    """A file to upload, the command that unpacks it, and what must come out."""

    path: Path
    unpacker: str
    sha256: str
    size: int


def plain_binary(platform: str) -> Path:
    """Return the binary for a platform, ready to run."""
    if INDEX is None:
        return _once(platform, lambda into: _compile(platform, into))
    entry = INDEX["platforms"][platform]
    return _once(platform, lambda into: _unpack(ROOT / entry["path"], entry["sha256"], into))


def packed_binary(system: str, tools: list[str]) -> Binary:
    """Return the binary for a target, given its `uname -sm`, in the smallest form that its tools unpack."""
    platform = platform_of(system)
    if INDEX is not None and (entry := INDEX["platforms"][platform])["packer"] in tools:
        return Binary(ROOT / entry["path"], f"{entry['packer']} -dc", entry["sha256"], entry["size"])

    plain = plain_binary(platform)
    content = plain.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if "gzip" not in tools:
        return Binary(plain, "cat", sha256, len(content))
    packed = _once(f"{platform}.gz", lambda into: into.write_bytes(gzip.compress(content, 6)))
    return Binary(packed, "gzip -dc", sha256, len(content))


def _once(name: str, make: Callable[[Path], object]) -> Path:
    """Return a file of the controller's cache, which only the first of many forks makes."""
    path = cached_path(name)
    cache = path.parents[1]
    if is_whole(path):
        return path
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_whole(path):
            path.parent.mkdir(exist_ok=True)
            part = path.with_name("part")
            part.unlink(missing_ok=True)
            try:
                make(part)
                part.rename(path)
            finally:
                part.unlink(missing_ok=True)
            builds = sorted(filter(Path.is_dir, cache.iterdir()), key=os.path.getmtime)
            for old in builds[:-KEPT_BUILDS]:
                shutil.rmtree(old)
    return path


def _unpack(packed: Path, sha256: str, into: Path) -> None:
    try:
        if packed.suffix == ".xz":
            import lzma  # some builds of Python lack it, and most runs never need it

            content = lzma.decompress(packed.read_bytes())
        else:
            content = gzip.decompress(packed.read_bytes())
    except Exception as error:  # each format has errors of its own
        raise UnavailableError(f"cannot unpack {packed}: {error}; reinstall the collection") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise UnavailableError(f"{packed} has the wrong checksum; reinstall the collection")
    into.write_bytes(content)
    into.chmod(0o700)


def _compile(platform: str, into: Path) -> None:
    remedy = "install Go 1.21 or later on the controller, or install a tarball that `make dist` has built"
    go = shutil.which("go")
    if go is None:
        raise UnavailableError(f"this copy was installed from source and `go` is not on the PATH to build it; {remedy}")
    Display().display(f"brisk.virt: building the binary for {platform}; this happens once and can take minutes", stderr=True)
    kernel, _sep, architecture = platform.partition("-")
    # With GOTOOLCHAIN=auto, Go fetches the release that go.mod asks for.
    environment = {"GOTOOLCHAIN": "auto", **os.environ}
    environment.update(GOOS=kernel, GOARCH=architecture, CGO_ENABLED="0", GOWORK="off")
    # The test beside this file says why the compiler needs it.
    gcflags = Path(ROOT, "modules/cmd/brisk-virt/gcflags").read_text(encoding="utf-8").strip()
    flags = ["-trimpath", "-buildvcs=false", f"-gcflags={gcflags}", "-ldflags=-s -w"]
    command = [go, "build", *flags, "-o", str(into), "./modules/cmd/brisk-virt"]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        cause = "; ".join(done.stderr.strip().splitlines()[-3:])
        raise UnavailableError(f"cannot build the binary for {platform}: {cause}; {remedy}")

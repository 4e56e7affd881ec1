# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Skip the ssh client where all it would do is pass the launcher on to an open connection. It takes a sixth of a task to start."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from .mux_session import MuxSession

SSH_PLUGIN = "ansible.plugins.connection.ssh"
CONTROL_PATH = b"ControlPath="
# The client does more than a MuxSession unless its settings, if it has them at all, have these values.
PLAIN_SETTINGS = {
    "controlmaster": ("auto", "false"),
    "requesttty": ("auto", "false", "no"),
    "loglevel": ("SILENT", "QUIET", "FATAL", "ERROR", "INFO"),
    "sessiontype": ("default",),
    **dict.fromkeys(("forwardx11", "stdinnull", "forkafterauthentication"), ("no",)),
    **dict.fromkeys(("remotecommand", "localforward", "remoteforward", "dynamicforward"), ()),
}


@contextmanager
def without_ssh_client(connection: object) -> Iterator[None]:
    """Replace only the process that Ansible's ssh plugin starts, so that become, timeouts and errors remain the plugin's job.

    The command must do nothing until it gets input, because it goes to the client as well if its session does not open.
    """
    if type(connection).__module__ != SSH_PLUGIN or vars(sys.modules[SSH_PLUGIN]).get("subprocess") is not subprocess:
        yield
        return
    plugin = vars(sys.modules[SSH_PLUGIN])
    plugin["subprocess"] = SimpleNamespace(**{**vars(subprocess), "Popen": _start})
    try:
        yield
    finally:
        plugin["subprocess"] = subprocess


def _start(command: list[bytes], **options: Any) -> MuxSession | subprocess.Popen[bytes]:
    with suppress(OSError, ValueError):
        if session := _open_session(command):
            return session
    return subprocess.Popen(command, **options)


def _open_session(command: list[bytes]) -> MuxSession | None:
    # ssh takes the first value. A path with a token, such as %C, is not found here, and so is left to the client.
    path = next((os.fsdecode(word[len(CONTROL_PATH) :].strip(b'"')) for word in command if word.startswith(CONTROL_PATH)), "")
    path = os.path.expanduser(path)
    settings = _settings(command, path) if command[0] == b"ssh" else {}
    if settings.get("controlpath") != [path] or any(set(settings.get(name, ())) - set(plain) for name, plain in PLAIN_SETTINGS.items()):
        return None
    patterns = settings.get("sendenv", ())
    sent = [f"{name}={os.environ[name]}" for name in os.environ if any(fnmatchcase(name, pattern) for pattern in patterns)]
    environment = [os.fsencode(entry) for entry in (*sent, *settings.get("setenv", ()))]
    session = MuxSession(path, command[-1], environment, forward_agent=settings.get("forwardagent") != ["no"])
    Display().vvv(f"brisk.virt: sent straight to the control socket {path}")
    return session


def _settings(command: list[bytes], control_path: str) -> dict[str, list[str]]:
    """Return what ssh makes of its options and files. A note keeps that for the later tasks on the same connection."""
    master = os.stat(control_path)
    key = hashlib.sha256(repr((command[:-1], master.st_ino, master.st_ctime_ns)).encode()).hexdigest()
    note = Path(constants.DEFAULT_LOCAL_TMP, f"brisk-virt-ssh-{key}")
    settings: dict[str, list[str]]
    # Another task may be writing the note.
    with suppress(FileNotFoundError, ValueError):
        settings = json.loads(note.read_bytes())
        return settings
    settings = {} if _is_script(shutil.which("ssh") or "") else _ask_ssh(command)
    note.write_text(json.dumps(settings), encoding="ascii")
    return settings


def _is_script(program: str) -> bool:
    """Tell whether it is a wrapper, which may log or change each command."""
    with open(program, "rb") as file:
        return file.read(2) == b"#!"


def _ask_ssh(command: list[bytes]) -> dict[str, list[str]]:
    printed = subprocess.run([command[0], b"-G", *command[1:]], stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
    settings: dict[str, list[str]] = {}
    for line in os.fsdecode(printed).splitlines():
        name, _space, value = line.partition(" ")
        if name in PLAIN_SETTINGS or name in ("controlpath", "forwardagent", "sendenv", "setenv"):
            settings.setdefault(name, []).append(value)
    return settings

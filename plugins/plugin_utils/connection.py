# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The connection behind the plugins lxd and incus. The binary joins each command to its own standard streams."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from contextlib import closing, suppress
from typing import IO, Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from .become import answer_become
from .call import Call

SERVER_OPTIONS = ("project", "url", "remote", "client_cert", "client_key", "server_cert", "api_timeout")


class InstanceConnection(ConnectionBase):
    """Each file in plugins/connection subclasses this and names its flavour."""

    flavour: str
    option_definitions: str
    has_pipelining = True
    default_user = "root"
    _spare: Call | None = None

    def __init_subclass__(cls) -> None:
        """Register the options, which Ansible would read in every task with a much slower parser. If this fails, it does so."""
        super().__init_subclass__()
        with suppress(Exception):
            constants.config.initialize_plugin_configuration_definitions("connection", cls.__module__, json.loads(cls.option_definitions))

    def __init__(self, *args: Any, **options: Any) -> None:
        """Start the binary now, so that it is ready by the time Ansible has prepared the first command."""
        with suppress(AnsibleError):
            self._spare = Call(f"{self.flavour}_connection")
        super().__init__(*args, **options)

    def _connect(self) -> InstanceConnection:
        if getattr(self._shell, "_IS_WINDOWS", False):
            raise AnsibleError(f"{self.transport} needs a POSIX shell in the instance; use community.general.incus or SSH for Windows")
        self._connected = True
        return self

    def close(self) -> None:
        """End the process that no command has used, if there is one."""
        if self._spare:
            self._spare.close()
            self._spare = None
        self._connected = False

    def reset(self) -> None:
        """Each command has a connection of its own, so there is none to renew."""

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        """Run a shell command, and return its exit code, output and errors."""
        super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        Display().vvv(f"EXEC {cmd}", host=self._instance())
        # Become only has a success message once it has wrapped a command.
        may_prompt = bool(sudoable and self.become and self.become.success and self.become.success in cmd and self.become.expect_prompt())
        return self._run(cmd, data=in_data.encode() if isinstance(in_data, str) else in_data, may_prompt=may_prompt)

    def put_file(self, in_path: str, out_path: str) -> None:
        """Stream a file into the instance, with the rights of the remote user."""
        super().put_file(in_path, out_path)
        Display().vvv(f"PUT {in_path} TO {out_path}", host=self._instance())
        if not os.path.isfile(in_path):
            raise AnsibleFileNotFound(f"{in_path} is not a file")
        target = shlex.quote(out_path)
        with open(in_path, "rb") as source:
            size = os.fstat(source.fileno()).st_size
            # To cat, input that was cut short looks like any other end.
            code, count, errors = self._run(f"umask 077 && cat >{target} && wc -c <{target}", stdin=source)
        if code != 0 or count.split()[-1:] != [b"%d" % size]:
            raise AnsibleError(f"cannot write {out_path} in {self._instance()}: {_text(errors) or 'only a part arrived'}")

    def fetch_file(self, in_path: str, out_path: str) -> None:
        """Stream a file out of the instance. A failure leaves an earlier copy as it was."""
        super().fetch_file(in_path, out_path)
        Display().vvv(f"FETCH {in_path} TO {out_path}", host=self._instance())
        part = os.path.join(os.path.dirname(out_path), f".brisk-virt-{os.getpid()}.part")
        # A busy server can end a stream early without an error, so a marker must follow the file.
        end = f"end-{os.urandom(8).hex()}"
        try:
            with open(part, "x+b") as target:
                with suppress(FileNotFoundError):
                    os.chmod(part, os.stat(out_path).st_mode)
                code, _output, errors = self._run(f"cat <{shlex.quote(in_path)} && printf {end}", stdout=target)
                target.seek(max(0, os.fstat(target.fileno()).st_size - len(end)))
                if code != 0 or target.read() != end.encode():
                    raise AnsibleError(f"cannot read {in_path} in {self._instance()}: {_text(errors) or 'only a part arrived'}")
                target.truncate(target.tell() - len(end))
            os.replace(part, out_path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(part)

    def _instance(self) -> str:
        return str(self.get_option("remote_addr")).split(".")[0]

    def _arguments(self, cmd: str) -> dict[str, Any]:
        argv = [str(self.get_option("executable")), "-c", cmd]
        user = self.get_option("remote_user") or "root"
        if user != "root":
            # Commands start in root's home, which other users cannot read.
            script = f"cd 2>/dev/null || cd /; exec {shlex.join(argv)}"
            argv = [str(self.get_option(f"{self.flavour}_become_method")), str(user), "-c", script]
        if (url := self.get_option("url")) is not None and not url.strip():
            # This host's own server may have an instance of the same name.
            raise AnsibleError(f"ansible_{self.flavour}_url is blank, as from an empty variable; name the server, or leave it out")
        args = {name: str(value) for name in SERVER_OPTIONS if (value := self.get_option(name))}
        if "url" in args:
            args.pop("remote", None)
        return {**args, "instance": self._instance(), "argv": argv}

    def _run(
        self,
        cmd: str,
        *,
        data: bytes | None = None,
        may_prompt: bool = False,
        stdin: int | IO[bytes] = subprocess.PIPE,
        stdout: int | IO[bytes] = subprocess.PIPE,
    ) -> tuple[int, bytes, bytes]:
        if self._spare and stdin == stdout == subprocess.PIPE:
            call, self._spare = self._spare, None
        else:
            call = Call(f"{self.flavour}_connection", stdin=stdin, stdout=stdout)
        early_output = early_errors = b""
        with closing(call):
            call.begin(self._arguments(cmd))
            if may_prompt:
                early_output, early_errors = answer_become(self.become, call.process, self.get_option("api_timeout"))
            output, errors = call.process.communicate(data)
            result = call.result(errors)
        if result.get("failed"):
            raise AnsibleConnectionFailure(result["msg"])
        return result["rc"], early_output + (output or b""), early_errors + errors


def _text(said: bytes) -> str:
    return said.decode(errors="replace").strip()

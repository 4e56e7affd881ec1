# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run one of the binary's tasks on the controller, for an inventory or connection plugin."""

from __future__ import annotations

import json
import socket
import subprocess
from typing import IO, Any

from ansible.errors import AnsibleError

from .binaries import UnavailableError, controller_binary


class Call:
    """A process for one task. Its arguments and result go over a socket, so no secret shows in the list of processes."""

    def __init__(self, task: str, *, stdin: int | IO[bytes] = subprocess.PIPE, stdout: int | IO[bytes] = subprocess.PIPE) -> None:
        """Start the process, which waits for its arguments."""
        self._control, theirs = socket.socketpair()
        try:
            with theirs:
                command = [str(controller_binary()), "--plugin", task, str(theirs.fileno())]
                self.process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, pass_fds=[theirs.fileno()])
        except (UnavailableError, OSError) as error:
            self._control.close()
            raise AnsibleError(f"brisk.virt: cannot run the binary on the controller: {error}") from None

    def begin(self, args: dict[str, Any]) -> None:
        """Send the arguments."""
        self._control.sendall(json.dumps({**args, "_ansible_inject_invocation": False}).encode())
        self._control.shutdown(socket.SHUT_WR)

    def result(self, stderr: bytes) -> dict[str, Any]:
        """Return the result, as a module would give it. The process must have ended."""
        with self._control.makefile("rb") as reply:
            text = reply.read()
        if not text.strip():
            said = stderr.decode(errors="replace").strip()[-400:]
            return {"failed": True, "msg": f"the binary ended with status {self.process.returncode} and no result: {said}"}
        result: dict[str, Any] = json.loads(text)
        return result

    def close(self) -> None:
        """Kill the process if it still runs, as after a task's timeout. Its command dies with it."""
        with self._control, self.process:
            self.process.kill()

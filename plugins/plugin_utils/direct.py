# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run a task that stays on the controller, and with its user, straight from the controller's own binary."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Callable

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from .binaries import UnavailableError, controller_binary
from .launcher import arguments_in
from .pipelining import PipelinedAction


class DirectAction(PipelinedAction):
    """That saves two shells, the launcher's checks, and a second copy of the binary."""

    # The process that has been started and has no arguments yet.
    _waiting: subprocess.Popen[bytes] | None = None

    def _can_run_directly(self) -> bool:
        needs_launcher = not self._may_pipeline or self._has_own_shell or self._task.async_val
        return not needs_launcher and self._connection.transport == "local" and not self._changes_user()

    @contextmanager
    def _binary_started(self) -> Iterator[None]:
        """Let the binary start while Ansible prepares its arguments. If it cannot, as in a noexec home, the launcher finds a place."""
        variables: dict[str, Any] = {}
        ActionBase._compute_environment_string(self, variables)
        environment = {**os.environ, **{str(name): str(value) for name, value in variables.items()}}
        # The launcher adds the same folders.
        environment["PATH"] = os.pathsep.join(filter(None, [environment.get("PATH"), "/usr/bin:/bin"]))
        pipe = subprocess.PIPE
        with suppress(UnavailableError, OSError, ValueError):
            binary = controller_binary().absolute()
            folder = self._loader.get_basedir()
            self._waiting = subprocess.Popen([binary], cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe)
            Display().vvv(f"EXEC {binary}", host=self._play_context.remote_addr)
        try:
            yield
        finally:
            if unused := self._waiting:
                self._waiting = None
                with unused:
                    unused.kill()

    def _send(self, execute: Callable[..., dict[str, Any]], cmd: str, *args: object, **options: Any) -> dict[str, Any]:
        if not (self._waiting and options.get("in_data")):
            return super()._send(execute, cmd, *args, **options)
        process, self._waiting, self._exports = self._waiting, None, b""
        stdout, stderr = (text.decode(errors="replace") for text in process.communicate(arguments_in(options["in_data"])))
        return {"rc": process.returncode, "stdout": stdout, "stderr": stderr}

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Send the launcher on standard input wherever that works, whatever Ansible's own setting is."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Callable

from ansible import constants
from ansible.plugins.action import ActionBase

from .launcher import LauncherAction
from .shared_ssh import SSH_PLUGIN, without_ssh_client

FORCED_TERMINAL = re.compile(r"(^|\s)-[46AaCqvXxY]*t|(?i:RequestTTY\W+(force|yes))")
# The launcher prints this before it does anything else.
STARTED = "brisk-virt-started"


class _NotStartedError(Exception):
    """sudo has refused the command, and nothing of the launcher has run."""


class PipelinedAction(LauncherAction):
    """Pipelining makes a task one remote command, where it would otherwise be five."""

    _may_pipeline = False
    # Whether Ansible sends the launcher on standard input.
    _pipelined = False
    # Whether the launcher runs as an async job, which is never pipelined. ansible-core 2.22 does not say so when it asks.
    _in_background = False
    # The shell code that sets the environment for the launcher that is about to be sent.
    _exports = b""
    # Whether sudo has yet to show that it does without a terminal, which a pipelined command lacks.
    _on_trial = False

    def _prefer_pipelining(self) -> None:
        # Pipelining only saves time, so a connection that cannot answer these questions goes without.
        with suppress(Exception):
            if constants.DEFAULT_KEEP_REMOTE_FILES:
                return
            if type(self)._execute_module.__module__.startswith("ansible_mitogen."):
                return self._pipeline_under_mitogen()
            if not self._connection.has_pipelining or self._forces_terminal():
                return
            if not self._changes_user() or super()._is_pipelining_enabled("new"):
                self._may_pipeline = True
            elif self._is_plain_sudo():
                self._may_pipeline = self._on_trial = not self._terminal_note().exists()

    def _pipeline_under_mitogen(self) -> None:
        """Keep Mitogen's connection but not its module runner, which loads every installed collection again for each task."""
        if self._task.async_val:
            return
        self._may_pipeline = True
        through_mitogen = self._low_level_execute_command

        def execute(cmd: str, *args: object, **options: object) -> dict[str, Any]:
            # A newer Ansible passes options for Windows as None, and Mitogen does not know them.
            return through_mitogen(cmd, *args, **{name: value for name, value in options.items() if value is not None})

        # Mitogen's class comes before ours, so only the instance can override its methods.
        self.__dict__.update(
            _execute_module=partial(ActionBase._execute_module, self),
            _configure_module=partial(LauncherAction._configure_module, self),
            _is_pipelining_enabled=partial(PipelinedAction._is_pipelining_enabled, self),
            _low_level_execute_command=partial(self._send, execute),
        )

    def _forces_terminal(self) -> bool:
        if self._connection.transport != "ssh":
            return False
        options = (self.get_connection_option(name) for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"))
        return any(FORCED_TERMINAL.search(option) for option in options if option)

    def _changes_user(self) -> bool:
        if not self._connection.become:
            return False
        user = self.get_become_option("become_user")
        return bool(constants.BECOME_ALLOW_SAME_USER or not user or user != self._get_remote_user())

    def _is_plain_sudo(self) -> bool:
        """Other programs, such as su and doas, may ask for the password on a terminal or swallow the input."""
        if self._connection.become.name != "sudo" or Path(self.get_become_option("become_exe") or "sudo").name != "sudo":
            return False
        # The local connection gives a command with a password a terminal in place of its input.
        return self._connection.transport == "ssh" or (self._connection.transport == "local" and not self.get_become_option("become_pass"))

    def _terminal_note(self) -> Path:
        """Name the file that tells the run's later tasks, each in a process of its own, that this sudo needs a terminal."""
        users = (self._get_remote_user(), self.get_become_option("become_user"))
        login = repr((self._play_context.remote_addr, self._play_context.port, users))
        return Path(constants.DEFAULT_LOCAL_TMP, "brisk-virt-terminal-" + hashlib.sha256(login.encode()).hexdigest())

    def _is_pipelining_enabled(self, module_style: str, wrap_async: bool = False) -> bool:
        self._pipelined = not self._in_background and (self._may_pipeline or super()._is_pipelining_enabled(module_style, wrap_async))
        return self._pipelined

    def _pass_environment(self, environment: dict[str, Any]) -> str:
        """Return what must precede the launcher's command. A pipelined one gets the variables as input, where ps cannot see them."""
        if not self._pipelined:
            prefix: str = self._connection._shell.env_prefix(**environment)
            return prefix
        command = shlex.join(["export", *(f"{name}={value}" for name, value in environment.items())])
        self._exports = f"{command}\n".encode(errors="surrogateescape")
        return ""

    def _low_level_execute_command(self, cmd: str, *args: object, **options: Any) -> dict[str, Any]:
        return self._send(super()._low_level_execute_command, cmd, *args, **options)

    def _send(self, execute: Callable[..., dict[str, Any]], cmd: str, *args: object, **options: Any) -> dict[str, Any]:
        is_launcher = bool(self._exports and options.get("in_data"))
        if is_launcher:
            options["in_data"], self._exports = self._exports + options["in_data"], b""
            # As for the raw module, Ansible then adds no shell and no `sleep 0`. They cost three processes.
            options["executable"] = ""
        with ExitStack() as adjustments:
            if self._may_pipeline and options.get("in_data"):
                adjustments.enter_context(self._without_terminal())
            if self._may_pipeline and is_launcher:
                adjustments.enter_context(without_ssh_client(self._connection))
            outcome = execute(cmd, *args, **options)
        if is_launcher and self._on_trial:
            self._on_trial = False
            # sudo refuses with 1. After a signal or a lost connection, the output may be incomplete and proves nothing.
            if outcome["rc"] == 1 and STARTED not in outcome["stdout"]:
                raise _NotStartedError
        return outcome

    @contextmanager
    def _without_terminal(self) -> Iterator[None]:
        """Overrule `RequestTTY force` in ssh_config. A terminal would echo the input, and take bytes of it as control keys."""
        if type(self._connection).__module__ != SSH_PLUGIN:
            yield
            return
        given = self._connection.get_option("ssh_extra_args")
        self._connection.set_option("ssh_extra_args", f"{given or ''} -o RequestTTY=no")
        try:
            yield
        finally:
            self._connection.set_option("ssh_extra_args", given)

    def _with_terminal_if_needed(self, launch: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Launch again in Ansible's own way, but only on proof that the first launch has not started."""
        with suppress(_NotStartedError):
            return launch()
        self._may_pipeline = False
        answer = launch()
        # Ansible adds this key if no module has answered. Then sudo has refused for another reason, such as an unknown user.
        if "module_stdout" not in answer:
            self._terminal_note().touch()
        return answer

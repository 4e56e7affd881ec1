# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Have Ansible build the launcher once for a whole run. It would otherwise find and build it again in every task's process."""

from __future__ import annotations

import dataclasses
import json
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, Callable

from ansible.plugins.action import ActionBase

LAUNCHER = "brisk.virt.__launcher"
PLACEHOLDER = {"brisk_virt_arguments": True}

Builder = Callable[[dict[str, Any]], tuple[Any, str]]


def _prebuild() -> Builder | None:
    """Return what puts a task's arguments into the built launcher, or None before ansible-core 2.19, whose internals differ."""
    with suppress(Exception):
        path = import_module("ansible.plugins.loader").module_loader.find_plugin(LAUNCHER)
        modify_module = import_module("ansible.executor.module_common").modify_module
        built = modify_module(module_name=LAUNCHER, module_path=path, module_args=PLACEHOLDER, templar=None, task_vars={})
        codecs = import_module("ansible.module_utils.common.json")
        encode = partial(json.dumps, cls=codecs.get_module_encoder(built.serialization_profile, codecs.Direction.CONTROLLER_TO_MODULE))
        head, tail = built.b_module_data.split(encode(PLACEHOLDER).encode())
        return lambda args: (dataclasses.replace(built, b_module_data=head + encode(args).encode() + tail), path)
    return None


BUILD_LAUNCHER = _prebuild()


class LauncherAction(ActionBase):
    """Uses the launcher that was built before Ansible forked."""

    # Whether the host names another shell for the launcher, which Ansible then writes into it.
    _has_own_shell = False

    def _configure_module(self, module_name: str, module_args: dict[str, Any], task_vars: dict[str, Any]) -> Any:
        if module_name == LAUNCHER and BUILD_LAUNCHER and not self._has_own_shell:
            return BUILD_LAUNCHER(module_args)
        return super()._configure_module(module_name, module_args, task_vars)


def arguments_in(launcher: bytes) -> bytes:
    """Return the JSON in a built launcher, which is its last line."""
    return launcher.rstrip().rpartition(b"\n")[2]

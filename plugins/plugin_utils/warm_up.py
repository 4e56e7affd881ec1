# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ansible forks for every task, and each fork repeats whatever its parent has not done yet."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module


def warm_up() -> None:
    """Rehearse a task's imports. Where Ansible's internals differ, only time is lost."""
    with suppress(Exception):
        codecs = import_module("ansible.module_utils.common.json")
        codecs.get_module_decoder("legacy", codecs.Direction.MODULE_TO_CONTROLLER)
    # Instances that a play makes are often the hosts of the next play.
    with suppress(Exception):
        for name in ("brisk.virt.lxd", "brisk.virt.incus"):
            import_module("ansible.plugins.loader").connection_loader.get(name, class_only=True)

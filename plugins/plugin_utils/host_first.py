# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where a host and a group have the same name, Ansible's helpers for `compose` and `groups` would act on the group."""

from __future__ import annotations

from typing import Any


class HostFirst:
    """Stands in for the inventory while those helpers work on one host."""

    def __init__(self, inventory: Any) -> None:
        """Wrap the real inventory."""
        self._inventory = inventory

    def __getattr__(self, name: str) -> Any:
        """Leave everything else as it is."""
        return getattr(self._inventory, name)

    def set_variable(self, host: str, name: str, value: object) -> None:
        """Set a variable of the host."""
        if host in self._inventory.groups:
            self._inventory.get_host(host).set_variable(name, value)
        else:
            self._inventory.set_variable(host, name, value)

    def add_child(self, group: str, host: str) -> None:
        """Put the host into a group."""
        self._inventory.add_host(host, group)

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuses what YAML has changed in ways that the binary cannot see in JSON: keys, and the spelling of whole numbers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import yaml

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:
    # Before 2.19, Ansible does not record where a number was written.
    Origin = None

# An anchor may stand before the number.
NUMBER = re.compile(r"(?:&\S+\s+)?([-+]?\d\w*(?::\d+)*)")
LEADING_ZERO = re.compile(r"[-+]?0[\d_]")
# Here a leading zero is meant as octal, and the binary knows what to make of the number.
OCTAL_KEY = re.compile(r"(?<![a-z])(mode|umask|perms?|permissions)$")
# Elsewhere, whoever writes 0x10 or 1_000 means the number.
TEXT_KEY = re.compile(r"(^|\.)(user|environment|properties|argv)(\.|$)|(name|description|comment|password|secret|content|stdin|tags)$")


class RetypedCheck:
    """Checks the arguments of one task, or the options of one inventory file."""

    def __init__(self, loader: Any, error: type[Exception]) -> None:
        self._loader, self._error = loader, error
        self._lines: dict[str, list[str]] = {}

    def check(self, args: Mapping[str, object]) -> None:
        """Raise the error for the first key or number that is not what the user wrote. It shows no value, which may be a secret."""
        for option, value in args.items():
            self._check_value(option, value)

    def _check_value(self, path: str, value: object) -> None:
        if isinstance(value, list):
            for item in value:
                self._check_value(path, item)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if key is None or isinstance(key, (bool, float)):
                    raise self._error(f"{path}: YAML read a key as {key}, and it reads 22.10 as 22.1 and no as False; quote the key")
                if isinstance(key, int) and self.spelling(key) not in ("", str(key)):
                    raise self._error(f"{path}: YAML read a key as {key}, and it reads 010 as 8; quote the key at {Origin.get_tag(key)}")
                self._check_value(f"{path}.{key}", item)
        elif isinstance(value, int) and (written := self.spelling(value)) not in ("", str(value)) and (harm := _harm(path, written)):
            raise self._error(f"{path}: YAML {harm}; quote the value at {Origin.get_tag(value)}")

    def spelling(self, number: int) -> str:
        """Return the number as the user wrote it, or nothing if that is not known."""
        origin = Origin and Origin.get_tag(number)
        # A pipe cannot be read again.
        if not (origin and origin.path and origin.line_num and origin.col_num and os.path.isfile(origin.path)):
            return ""
        if origin.path not in self._lines:
            self._lines[origin.path] = self._loader.get_text_file_contents(origin.path).lstrip("\ufeff").splitlines()
        line = "".join(self._lines[origin.path][origin.line_num - 1 : origin.line_num])
        found = NUMBER.match(line, origin.col_num - 1)
        # Ansible does not promise that an origin is right, so the text there must give the same number.
        return found[1] if found and (found[1] == str(number) or yaml.safe_load(found[1]) == number) else ""


def _harm(path: str, written: str) -> str:
    """Say what YAML does to a number that is written in this way, unless it keeps the meaning."""
    if written.count(":") == 5:
        return "reads it as a number, although it is a MAC address"
    if ":" in written:
        return "reads a number with a colon in base 60, so 22:25 becomes 1345"
    if OCTAL_KEY.search(path):
        return ""
    if LEADING_ZERO.match(written):
        return "reads a number with a leading zero as octal, so 010 becomes 8"
    if TEXT_KEY.search(path):
        return "reads text such as 0x10, 2024_01 or +49 as a number, and drops its spelling"
    return ""

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuses what YAML has changed in ways that the binary cannot see in JSON: keys, cut values, and the spelling of numbers and times."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import yaml

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:
    # Before 2.19, Ansible does not record where a number was written.
    Origin = None

# An anchor may stand before the number.
NUMBER = re.compile(r"(?:&\S+\s+)?([-+]?\d\w*(?::\d+)*)")
TIMESTAMP = re.compile(r"(?:&\S+\s+)?(\d{4}-\d\d?-\d\d?[Tt\s]+[\d:.]+(?:\s*(?:Z|[-+][\d:]+))?)")
LEADING_ZERO = re.compile(r"[-+]?0[\d_]")
# Here a leading zero is meant as octal, and the binary knows what to make of the number.
OCTAL_KEY = re.compile(r"(?<![a-z])(mode|umask|perms?|permissions)$")
# Elsewhere, whoever writes 0x10 or 1_000 means the number.
TEXT_KEY = re.compile(
    r"(^|\.)(user|environment|properties|argv)(\.|$)|(name|description|comment|password|secret|content|stdin|tags|serial)$"
)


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
            if path.endswith("tags") and None in value:
                raise self._error(f"{path}: an entry has no value; fill it in, or write [] to remove all tags")
            for item in value:
                self._check_value(path, item)
        elif isinstance(value, Mapping):
            self._check_commas(path, value)
            for key, item in value.items():
                self._check_key(path, key)
                self._check_value(f"{path}.{key}", item)
        elif isinstance(value, float) and not math.isfinite(value):
            raise self._error(f"{path}: YAML reads .inf and .nan as numbers that no server takes; quote the value")
        elif isinstance(value, datetime) and TEXT_KEY.search(path):
            if (found := TIMESTAMP.match(self._source(value))) and found[1] != value.isoformat():
                raise self._error(f"{path}: YAML reads it as a time, and spells it anew; quote the value at {Origin.get_tag(value)}")
        elif isinstance(value, int) and (written := self.spelling(value)) not in ("", str(value)) and (harm := _harm(path, written)):
            raise self._error(f"{path}: YAML {harm}; quote the value at {Origin.get_tag(value)}")

    def _check_key(self, path: str, key: object) -> None:
        if key is None or isinstance(key, (bool, float)):
            raise self._error(f"{path}: YAML read a key as {key}, and it reads 22.10 as 22.1 and no as False; quote the key")
        if isinstance(key, date):
            raise self._error(f"{path}: YAML read the key {key} as a date; quote the key")
        if isinstance(key, int) and self.spelling(key) not in ("", str(key)):
            raise self._error(f"{path}: YAML read a key as {key}, and it reads 010 as 8; quote the key at {Origin.get_tag(key)}")

    def _check_commas(self, path: str, mapping: Mapping[object, object]) -> None:
        """Between braces, a comma ends a value that has no quotes, and what follows becomes a key without a value."""
        with_text: object = None
        for key, item in mapping.items():
            if item is None and with_text is not None and self._lacks_colon(key):
                raise self._error(f"{path}.{with_text}: YAML ends the value at its first comma, since it stands between braces; quote it")
            if item is None and ":" in str(key) and self._source(key) and self._lacks_colon(key):
                raise self._error(f"{path}: YAML needs a space after a key's colon; add one at {Origin.get_tag(key)}")
            with_text = None if item is None or isinstance(item, (Mapping, list)) else key

    def _lacks_colon(self, key: object) -> bool:
        if source := self._source(key):
            return bool(re.match(rf"{re.escape(str(key))}\s*([,}}]|$)", source))
        # Without the source, only the commonest cases can be told from a key that is meant to be null.
        return isinstance(key, int) or "=" in str(key)

    def spelling(self, number: int) -> str:
        """Return the number as the user wrote it, or nothing if that is not known."""
        found = NUMBER.match(self._source(number))
        # Ansible does not promise that an origin is right, so the text there must give the same number.
        return found[1] if found and (found[1] == str(number) or yaml.safe_load(found[1]) == number) else ""

    def _source(self, value: object) -> str:
        """Return the rest of the line from where the value was written, or nothing if that is not known."""
        origin = Origin and Origin.get_tag(value)
        # A pipe cannot be read again.
        if not (origin and origin.path and origin.line_num and origin.col_num and os.path.isfile(origin.path)):
            return ""
        if origin.path not in self._lines:
            self._lines[origin.path] = self._loader.get_text_file_contents(origin.path).lstrip("\ufeff").splitlines()
        line = "".join(self._lines[origin.path][origin.line_num - 1 : origin.line_num])
        return line[origin.col_num - 1 :]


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

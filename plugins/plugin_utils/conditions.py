# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read an inventory's filters as people write them."""

from __future__ import annotations

import re
from typing import Any

from ansible import template
from ansible.errors import AnsibleParserError
from jinja2 import TemplateSyntaxError

# From ansible-core 2.19 on, text is only a template if it is marked as trusted.
TRUSTS_PLAIN_TEXT = not hasattr(template, "trust_as_template")


def read_conditions(option: str, written: object) -> list[str]:
    """Return the conditions that the file gives. Ansible would split text at every comma, also at those inside a condition."""
    if not written:
        return []
    if isinstance(written, str):
        return [_trusted(f"[{_without_braces(written)}] is all")]
    conditions: list[Any] = written if isinstance(written, list) else [written]
    for number, condition in enumerate(conditions, 1):
        if not isinstance(condition, str):
            raise AnsibleParserError(f"{option}: entry {number} is not text; write a condition, in quotes if it has a colon")
    return [_trusted(_without_braces(condition)) for condition in conditions]


def is_malformed(error: BaseException | None) -> bool:
    """Tell whether a condition has failed for its syntax, and so would let every host through."""
    return error is not None and (isinstance(error, TemplateSyntaxError) or is_malformed(error.__cause__ or error.__context__))


def _without_braces(condition: str) -> str:
    return re.sub(r"(?s)^\{\{(.*)\}\}$", r"\1", condition.strip()).strip()


def _trusted(text: str) -> str:
    trusted: str = text if TRUSTS_PLAIN_TEXT else template.trust_as_template(text)
    return trusted

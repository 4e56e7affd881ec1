# Copyright (c) brisk.virt maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write data as YAML in which Ansible finds no template."""

from __future__ import annotations

import json
from collections.abc import Callable

import yaml

DOCUMENTATION = """
name: to_literal_yaml
short_description: Write data as YAML in which Ansible finds no template
description:
  - Text that looks like a template gets the tag C(!unsafe), so that it stays text when Ansible loads the file.
  - Text of several lines is written as a block, and keys keep their order.
author: brisk.virt maintainers
options:
  _input:
    description: The data, such as the C(fleet) of an export.
    type: raw
    required: true
"""

EXAMPLES = """
- name: Keep an export as a file of variables
  ansible.builtin.copy:
    content: "{{ {'shop': exported.fleet} | brisk.virt.to_literal_yaml }}"
    dest: shop.yml
    mode: "0600"
"""

RETURN = """
_value:
  description: A YAML document.
  type: str
"""


class LiteralDumper(yaml.SafeDumper):
    """Has a representer for text of its own, and leaves Ansible's dumpers alone."""


def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """Tag the text if Jinja would act on it."""
    is_template = text.startswith("#jinja2") or any(opening in text for opening in ("{{", "{%", "{#"))
    tag = "!unsafe" if is_template else "tag:yaml.org,2002:str"
    # PyYAML would write these line breaks as they are, and read them back as others.
    if any(odd in text for odd in "\x85\u2028\u2029"):
        return dumper.represent_scalar(tag, text, style='"')
    return dumper.represent_scalar(tag, text, style="|" if "\n" in text else None)


LiteralDumper.add_representer(str, represent_text)


def to_literal_yaml(data: object) -> str:
    """Go through JSON, which turns Ansible's own kinds of text, list and map into plain ones."""
    plain = json.loads(json.dumps(data))
    text: str = yaml.dump(plain, Dumper=LiteralDumper, explicit_start=True, allow_unicode=True, sort_keys=False, width=1 << 20)
    return text


class FilterModule:
    """Offers the filter to Ansible."""

    def filters(self) -> dict[str, Callable[[object], str]]:
        """Name the filters of this file."""
        return {"to_literal_yaml": to_literal_yaml}

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ansible compiles a collection's shared code at every import. With a static inventory, a connection is imported for every task."""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader


def preload(*names: str) -> None:
    """Import files of this folder with Python's own loader, which caches their bytecode."""
    for name in names:
        full_name = f"{__name__.rpartition('.')[0]}.{name}"
        loader = SourceFileLoader(full_name, os.path.join(os.path.dirname(__file__), f"{name}.py"))
        if full_name not in sys.modules and (spec := spec_from_loader(full_name, loader)):
            module = module_from_spec(spec)
            loader.exec_module(module)
            sys.modules[full_name] = module

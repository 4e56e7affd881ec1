# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Answer the password prompt of sudo and similar programs inside an instance."""

from __future__ import annotations

import os
import selectors
import subprocess
import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError


def answer_become(become: Any, process: subprocess.Popen[bytes], patience: int) -> tuple[bytes, bytes]:
    """Give the password if it is asked for, and return what else was said until become succeeded or ended."""
    stdin, stdout, stderr = (stream.fileno() for stream in (process.stdin, process.stdout, process.stderr) if stream)
    said = {stdout: b"", stderr: b""}
    answered = False
    deadline = time.monotonic() + patience
    with selectors.DefaultSelector() as selector:
        for descriptor in said:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and not become.check_success(said[stdout]):
            ready = selector.select(deadline - time.monotonic())
            if not ready:
                errors = said[stderr].decode(errors="replace").strip()
                raise AnsibleConnectionFailure(f"become did not succeed within {patience} s: {errors}")
            for key, _events in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    said[key.fd] += chunk
                else:
                    selector.unregister(key.fd)
            if become.check_success(said[stdout]):
                break
            asking = [descriptor for descriptor, text in said.items() if become.check_password_prompt(text)]
            if answered and (asking or become.check_incorrect_password(said[stdout] + said[stderr])):
                raise AnsibleError(f"Incorrect {become.name} password")
            if asking:
                os.write(stdin, f"{become.get_option('become_pass') or ''}\n".encode())
                said[asking[0]], answered = b"", True
    return said[stdout], said[stderr]

"""Ansible's usual output, plus each task's result as a line of JSON in the file $BRISK_RESULTS."""

import json
import os
import time
from collections.abc import Mapping

from ansible.plugins.callback.default import CallbackModule as Default

DOCUMENTATION = """
name: record
type: stdout
short_description: Record results for the tests
description: Record results for the tests.
extends_documentation_fragment: [default_callback, result_format_callback]
"""


def _plain(value):
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, (set, frozenset)) else str(value)


class CallbackModule(Default):
    CALLBACK_NAME = "record"

    def _record(self, status, result):
        line = {"task": result.task_name, "host": result._host.name, "status": status, "result": result._result, "at": time.monotonic()}
        with open(os.environ["BRISK_RESULTS"], "a", encoding="utf-8") as results:
            print(json.dumps(line, default=_plain), file=results)

    def v2_runner_on_ok(self, result):
        self._record("changed" if result.is_changed() else "ok", result)
        super().v2_runner_on_ok(result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._record("ignored" if ignore_errors else "failed", result)
        super().v2_runner_on_failed(result, ignore_errors)

    def v2_runner_on_skipped(self, result):
        self._record("skipped", result)
        super().v2_runner_on_skipped(result)

    def v2_runner_on_unreachable(self, result):
        self._record("unreachable", result)
        super().v2_runner_on_unreachable(result)

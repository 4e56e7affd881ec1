# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The action behind every module: run the binary from the target's cache, filling it on a miss."""

from __future__ import annotations

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.module_utils.parsing.convert_bool import boolean

from .binaries import BUILD, UnavailableError
from .direct import DirectAction
from .launcher import LAUNCHER
from .packing import packed_binary
from .retyped import RetypedCheck
from .warm_up import warm_up

MISS = "brisk_virt_miss"
CACHE_REMEDY = "set the variable brisk_virt_cache_dir to another folder"

warm_up()


def _install_command(*arguments: str) -> str:
    """Return install.sh as one line without $ and !, which a login shell could expand, as under `sudo -i`."""
    lines = Path(__file__).with_name("install.sh").read_text(encoding="utf-8").splitlines()
    script = ["exec <&3", shlex.join(["set", "--", *arguments]), *(line for line in lines if not line.startswith("#")), "exit"]
    escaped = "; ".join(script).replace("\\", r"\0134").replace("$", r"\0044").replace("!", r"\0041")
    return shlex.join(["/bin/sh", "-c", f"exec 3<&0; printf %b {shlex.quote(escaped)} | /bin/sh"])


class BinaryAction(DirectAction):
    """Each file in plugins/action subclasses this and names its module."""

    module: str
    _cache_dir = ""
    _probes = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        """Run the task. With a warm cache that takes one remote command."""
        # Not a class attribute, which ansible-core 2.14 would reset.
        self._supports_async = True
        result: dict[str, Any] = super().run(tmp, task_vars)
        task_vars = self._without_syslog_rewrite(task_vars or {})
        self._read_settings(task_vars)

        background = bool(self._task.async_val) and not self._connection.has_native_async
        args = {**self._module_args(), "_brisk_module": self.module}
        # A background job cannot report a miss in time, so an empty run goes first.
        first = {} if background else args
        answer = self._launch(first, task_vars, probe=background)
        if MISS in answer:
            self._fill_cache(answer[MISS])
            answer = self._launch(first, task_vars, probe=background)
        if MISS in answer:
            raise AnsibleActionFail(f"brisk.virt: the binary did not stay in the cache; {CACHE_REMEDY}")
        if background and not answer.get("failed"):
            answer = self._launch(args, task_vars, background=True)
        result.update(answer)
        self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _module_args(self) -> dict[str, Any]:
        RetypedCheck(self._loader, AnsibleActionFail).check(self._task.args)
        return dict(self._task.args)

    def _without_syslog_rewrite(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        """Ansible replaces the text syslog.LOG_USER, even in arguments, with this facility."""
        facility = {"ansible_syslog_facility": "LOG_USER"}
        task_vars = {**task_vars, **facility}
        if self._task.delegate_to:
            delegated = task_vars["ansible_delegated_vars"]
            task_vars["ansible_delegated_vars"] = {host: {**delegated[host], **facility} for host in delegated}
        return task_vars

    def _read_settings(self, task_vars: dict[str, Any]) -> None:
        """Read the variables of the host that runs the module."""
        if self._task.delegate_to:
            task_vars = task_vars["ansible_delegated_vars"][self._task.delegate_to]

        def setting(name: str) -> object:
            if name not in task_vars:
                return None
            return self._templar.copy_with_new_env(available_variables=task_vars).template(task_vars[name])

        self._has_own_shell = "ansible_sh_interpreter" in task_vars
        self._cache_dir = str(setting("brisk_virt_cache_dir") or "").strip()
        if not (self._cache_dir + "/").startswith(("/", "~/")) or not self._cache_dir.isprintable():
            raise AnsibleActionFail(f"brisk_virt_cache_dir is {self._cache_dir!r}; it must be one line and start with / or ~/")
        pipelining = setting("brisk_virt_pipelining")
        try:
            wanted = pipelining is None or boolean(pipelining)
        except TypeError:
            raise AnsibleActionFail(f"brisk_virt_pipelining is {pipelining!r}; it must be true or false") from None
        if wanted:
            self._prefer_pipelining()

    def _launch(
        self, args: dict[str, Any], task_vars: dict[str, Any], *, probe: bool = False, background: bool = False
    ) -> dict[str, Any]:
        self._probes, self._in_background = probe, background
        with self._binary_started() if self._can_run_directly() and not self._cache_dir else nullcontext():
            return self._with_terminal_if_needed(
                lambda: self._execute_module(LAUNCHER, dict(args), task_vars=task_vars, wrap_async=background)
            )

    def _compute_environment_string(self, raw_environment_out: dict[str, Any] | None = None) -> str:
        """Hand the launcher its settings in the task's environment, which every strategy honours."""
        environment = {} if raw_environment_out is None else raw_environment_out
        super()._compute_environment_string(environment)
        settings = {"BUILD": BUILD, "CACHE_DIR": self._cache_dir, "PROBE": self._probes, "ANNOUNCE": self._on_trial}
        environment.update({f"BRISK_VIRT_{name}": str(value) for name, value in settings.items() if value})
        return self._pass_environment(environment)

    def _fill_cache(self, miss: dict[str, str]) -> None:
        if not miss["target"]:
            raise AnsibleActionFail(f"brisk.virt: no folder can hold the binary: {miss['refused']}; {CACHE_REMEDY}")
        try:
            binary = packed_binary(str(miss["system"]), miss["tools"].split())
        except (UnavailableError, OSError) as error:
            raise AnsibleActionFail(f"brisk.virt: {error}") from None

        target = f"{miss['target']}.{binary.size}"
        command = _install_command(target, binary.sha256, binary.unpacker)
        if self._pipelined:
            outcome = self._low_level_execute_command(command, in_data=binary.path.read_bytes())
        else:
            outcome = self._low_level_execute_command(f"{command} <{shlex.quote(self._upload(binary.path))}")
        if outcome["rc"] != 0:
            # With a terminal, errors arrive on standard output.
            said = f"{outcome['stdout']}\n{outcome['stderr']}".splitlines()
            noise = ("debug", "OpenSSH_", "Shared connection", "Connection to")
            cause = "; ".join(line.strip() for line in said if line.strip() and not line.startswith(noise))
            raise AnsibleActionFail(
                f"brisk.virt: cannot store the binary ({binary.size >> 20} MiB) in {target.rpartition('/')[0]}: "
                f"{cause}; free some space or {CACHE_REMEDY}"
            )

    def _upload(self, path: Path) -> str:
        folder = self._connection._shell.tmpdir or self._make_tmp_path()
        remote: str = self._connection._shell.join_path(folder, "upload")
        self._transfer_file(str(path), remote)
        self._fixup_perms2([folder, remote], execute=False)
        return remote


class FileAction(BinaryAction):
    """Brings the file that src names from the controller to the host that runs the module."""

    _decrypted = ""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        """Run the task, and leave no decrypted copy of a file behind."""
        try:
            return super().run(tmp, task_vars)
        finally:
            self._loader.cleanup_tmp_file(self._decrypted)

    def _module_args(self) -> dict[str, Any]:
        args = super()._module_args()
        # The binary refuses other modes that lack their leading zero, but it cannot tell this one from 0777.
        if args.get("mode") == 0o777 and RetypedCheck(self._loader, AnsibleActionFail).spelling(args["mode"]) == "511":
            raise AnsibleActionFail('mode: YAML reads 511 as a decimal number, which is 0777; quote the mode, as in "0511"')
        if not args.get("src") or boolean(args.get("remote_src", False), strict=False):
            return args
        if self._task.async_val:
            raise AnsibleActionFail("a file from the controller does not outlast the start of an async task; drop async, or use remote_src")
        source = self._find_needle("files", str(args["src"]))
        if not Path(source).is_file():
            raise AnsibleActionFail(f"src: {source} is not a regular file; copy one file with each task")
        self._decrypted = self._loader.get_real_file(source)
        is_here = self._connection.transport == "local" and not self._connection.become
        return {**args, "src": self._decrypted if is_here else self._upload(Path(self._decrypted))}

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The base of every inventory plugin. The binary finds the hosts; this applies Ansible's templates and cache."""

from __future__ import annotations

import hashlib
import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError, AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable
from ansible.plugins.loader import connection_loader
from ansible.utils import unsafe_proxy

from .binaries import BUILD
from .call import Call
from .conditions import TRUSTS_PLAIN_TEXT, is_malformed, read_conditions
from .host_first import HostFirst
from .retyped import RetypedCheck

# Tells a machine from one of the same name that another source has found.
IDENTITY = "brisk_virt_id"
# The binary may take its server from these.
SERVER_VARIABLES = (
    "LXD_DIR LXD_SOCKET LXD_CONF INCUS_DIR INCUS_SOCKET INCUS_CONF LIBVIRT_DEFAULT_URI "
    "PROXMOX_URL PROXMOX_HOST PROXMOX_PORT PROXMOX_USER PROXMOX_TOKEN_ID"
).split()


class BinaryInventory(BaseInventoryPlugin, Constructable, Cacheable):
    """Each file in plugins/inventory subclasses this and names its options."""

    file_endings: tuple[str, ...]
    filter_option: str
    binary_options: tuple[str, ...]
    secret_options: tuple[str, ...]
    host_templates: tuple[str, ...]

    def verify_file(self, path: str) -> bool:
        """Take only the files that are named for this plugin."""
        if not path.endswith(self.file_endings):
            self.display.vvv(f"{self.NAME} skips {path}, whose name does not end in {' or '.join(self.file_endings)}")
            return False
        return bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        """Fill the inventory from the server or the cache."""
        super().parse(inventory, loader, path, cache)
        config = self._read_config_data(path)
        for name in config:
            if name not in self.binary_options and not self.has_option(name):
                self.display.warning(f"{path}: {self.NAME} has no option {name}, and ignores it")
        self.templar.available_variables = self._vars
        given = {name: config[name] for name in self.binary_options if config.get(name) is not None}
        RetypedCheck(loader, AnsibleParserError).check(given)
        args = {name: str(value) if name in self.host_templates else self._option(name, value) for name, value in given.items()}

        text, warnings = self._find_cached(path, args, refresh=not cache) if self.get_option("cache") else self._find(args)
        for warning in warnings:
            self.display.warning(f"{path}: {warning}")
        found = json.loads(text)
        for group in found["groups"] or ():
            name = self.inventory.add_group(group["name"])
            if group["parent"]:
                self.inventory.add_child(self.inventory.add_group(group["parent"]), name)
        hosts = list(self._select(found["hosts"] or [], given, read_conditions(self.filter_option, config.get(self.filter_option))))
        self._add_hosts(hosts, path)
        # Ansible forks for every task, and each fork would load the connection plugin anew.
        if any(host["vars"].get("ansible_connection") == self.NAME for host in hosts):
            connection_loader.get(self.NAME, class_only=True)

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        """Refuse a secret of the wrong type first, since Ansible's own error would show it."""
        for name in self.secret_options:
            if isinstance((direct or {}).get(name), (Mapping, list)):
                raise AnsibleParserError(f"{name} takes text, but YAML read its brackets or braces as a list or a map; quote it")
        super().set_options(task_keys=task_keys, var_options=var_options, direct=direct)

    def _option(self, name: str, value: object) -> object:
        if name not in self.secret_options:
            return self._plain(value)
        # Ansible's own error would quote the secret, and so would one that is raised while it is handled.
        with suppress(AnsibleError):
            return self._plain(value)
        raise AnsibleParserError(
            f"{name} cannot be evaluated; check its template or its vault's password, or put !unsafe before text with braces"
        )

    def _plain(self, value: object) -> object:
        """Evaluate templates and open vaults. A vault's content is no template."""
        if isinstance(value, str) and self.templar.is_template(value):
            return json.loads(json.dumps(self.templar.template(value), default=str))
        if isinstance(value, Mapping):
            return {str(key): self._plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._plain(item) for item in value]
        return value if value is None or isinstance(value, (int, float)) else str(value)

    def _find(self, args: dict[str, Any]) -> tuple[str, list[str]]:
        with closing(Call(f"{self.NAME.rpartition('.')[2]}_inventory")) as call:
            call.begin(args)
            output, errors = call.process.communicate()
            result = call.result(errors)
        if result.get("failed"):
            raise AnsibleParserError(f"{self.NAME}: {result['msg']}")
        return output.decode(), result.get("warnings", [])

    def _find_cached(self, path: str, args: dict[str, Any], *, refresh: bool) -> tuple[str, list[str]]:
        """Use the cache only if it was filled with the same options."""
        public = {name: value for name, value in args.items() if name not in self.secret_options}
        question = hashlib.sha256(json.dumps([BUILD, public, list(map(os.getenv, SERVER_VARIABLES))]).encode()).hexdigest()
        key = self.get_cache_key(path)
        entry = None if refresh else self._cache.get(key)
        if entry and entry.get("question") == question:
            return entry["text"], [f"{warning} (from the cache; --flush-cache asks again)" for warning in entry["warnings"]]
        text, warnings = self._find(args)
        self._cache[key] = {"question": question, "text": text, "warnings": warnings}
        return text, warnings

    def _select(self, hosts: list[dict[str, Any]], given: dict[str, Any], filters: list[str]) -> Iterator[dict[str, Any]]:
        """Yield the hosts that pass the filters, under the names that the user's templates give them."""
        for host in hosts:
            host["vars"] = _literal(host["vars"])
            # A name's template may only work for the hosts that pass, so it is not applied before a filter needs it.
            for condition in () if host["bare"] else filters:
                if "inventory_hostname" in condition:
                    self._apply_naming(host, given)
                names = {"inventory_hostname": host["name"], "inventory_hostname_short": host["name"].split(".")[0]}
                if not self._holds(condition, {**host["vars"], **names}, host["name"]):
                    break
            else:
                self._apply_naming(host, given)
                yield host

    def _apply_naming(self, host: dict[str, Any], given: dict[str, Any]) -> None:
        if naming := host.pop("naming", None):
            self.templar.available_variables = {**_literal(naming["vars"]), **self._vars}
            name = re.sub("[{}]", "_", str(self.templar.template(given[naming["option"]])).strip())
            host["name"], host["long_name"] = name, host["long_name"].replace(host["name"], name, 1)

    def _add_hosts(self, hosts: list[dict[str, Any]], path: str) -> None:
        compose, groups, keyed, strict = map(self.get_option, ("compose", "groups", "keyed_groups", "strict"))
        uses = Counter(host["name"] for host in hosts)
        renamed = []
        for host in hosts:
            name, variables = self.inventory.add_host(self._free_name(host, uses)), host["vars"]
            if name != host["name"]:
                renamed.append(name)
                variables.update(_literal(host["renamed_vars"] or {}))
            # The inventory's own method copies each value to note its origin, which takes most of a large run.
            entry = self.inventory.get_host(name)
            for key, value in {**variables, IDENTITY: host["id"]}.items():
                entry.set_variable(key, value)
            # Ansible would add it to ungrouped by its name, and so perhaps add a group of that name instead.
            for group in host["groups"] or ("ungrouped",):
                self.inventory.add_host(name, self.inventory.add_group(group))
            if compose or groups or keyed:
                variables = entry.get_vars()
                with self._hosts_first():
                    self._set_composite_vars(compose, variables, name, strict=strict)
                    self._add_host_to_composed_groups({} if host["bare"] else groups, variables, name, strict=strict)
                if not host["bare"]:
                    self._add_host_to_keyed_groups(keyed, variables, name, strict=strict)
        if renamed:
            listed = textwrap.shorten(", ".join(renamed), 200, placeholder=f" ... ({len(renamed)} in all)")
            self.display.warning(f"{path}: several machines have the same name, so the inventory calls these {listed}")

    @contextmanager
    def _hosts_first(self) -> Iterator[None]:
        real: Any = self.inventory
        self.inventory: Any = HostFirst(real)
        try:
            yield
        finally:
            self.inventory = real

    def _holds(self, condition: str, variables: dict[str, Any], name: str) -> bool:
        try:
            return bool(self._compose(condition, variables))
        except AnsibleError as error:
            if self.get_option("strict") or is_malformed(error):
                raise AnsibleParserError(f"cannot evaluate the filter {condition} for {name}: {error}") from None
            self.display.warning(f"the filter {condition} cannot be evaluated for some hosts, which stay in the inventory: {error}")
            return True

    def _free_name(self, host: dict[str, Any], uses: Counter[str]) -> str:
        """Ansible would merge the host into another of the same name: one of this source, of an earlier one, or one of its own."""
        name: str = host["name"]
        long_name: str = host["long_name"]
        taken = self.inventory.hosts

        def is_free(candidate: str) -> bool:
            holder = taken[candidate].vars.get(IDENTITY) if candidate in taken else None
            return holder in (None, host["id"]) and candidate not in (*constants.LOCALHOST, "all", "ungrouped")

        if (uses[name] == 1 or not long_name) and is_free(name):
            return name
        if long_name and not uses[long_name] and is_free(long_name):
            return long_name
        return f"{long_name or name}.{host['id'][:6]}"


def _literal(value: Any) -> Any:
    """Mark text with braces, so that it is never taken for a template."""
    if not TRUSTS_PLAIN_TEXT:
        return value
    if isinstance(value, dict):
        return {_literal(key): _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, str) and ("{" in value or "}" in value or value.startswith("#jinja2")):
        return unsafe_proxy.wrap_var(value)
    return value

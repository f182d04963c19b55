"""Keeping the secrets in a node's driver_info encrypted, and out of every reply."""

import re
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api.tables import nodes
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, SetupError
from rackwright_common.runtime import Runtime
from rackwright_common.vault import Vault

MASK = "******"
SECRET_KEY = re.compile(r"pass(word|wd|phrase)?|secret|token|community|key$|key_contents", re.IGNORECASE)


def seal(vault: Vault, driver_info: Mapping[str, Any], before: Mapping[str, str]) -> dict[str, Any]:
    """The values of the columns driver_info and sealed_secrets. A value that is still the mask is kept."""
    masked, sealed = dict(driver_info), {}
    for key, value in driver_info.items():
        if key.endswith(("address", "url")) and "@" in str(value):
            raise Invalid(
                f"driver_info.{key}: give the user name and password under their own keys, not here."
            )
        if value is None or not SECRET_KEY.search(key):
            continue
        if isinstance(value, dict | list):
            raise Invalid(f"driver_info.{key}: a secret must be text.")
        if value == MASK and key not in before:
            raise Invalid(f"driver_info.{key}: this is the mask that replies show, not the secret itself.")
        masked[key], sealed[key] = MASK, before[key] if value == MASK else vault.seal(str(value))
    return {"driver_info": masked, "sealed_secrets": sealed}


def check_key(runtime: Runtime) -> None:
    """Without this, a copy of the service that lacks the key would make its own and fail only later."""
    with runtime.db.read() as conn:
        sealed = conn.scalar(sa.select(nodes.c.sealed_secrets).where(nodes.c.sealed_secrets != {}).limit(1))
    if sealed and not runtime.vault.key_file.exists():
        raise SetupError(
            f"The database has encrypted BMC passwords, but their key {runtime.vault.key_file} is missing. "
            "Restore it. If it is lost, create it as an empty file and set the passwords again."
        )


def unsealed(vault: Vault, node: Row) -> dict[str, Any]:
    return {**node.driver_info, **{key: vault.open(value) for key, value in node.sealed_secrets.items()}}

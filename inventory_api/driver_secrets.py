"""Keeping the secrets in a node's driver_info encrypted, and out of every reply."""

import re
from collections.abc import Mapping
from typing import Any

from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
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


def unsealed(vault: Vault, node: Row) -> dict[str, Any]:
    return {**node.driver_info, **{key: vault.open(value) for key, value in node.sealed_secrets.items()}}

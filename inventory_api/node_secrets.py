"""Keeping the secrets in a node's driver_info and instance_info encrypted, and out of every reply."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.vault import Vault

MASK = "******"
SECRET_KEY = re.compile(r"pass(word|wd|phrase)?|secret|token|community|key$|key_contents", re.IGNORECASE)
_PRIVATE = ("configdrive", "image_url")
_SECRET_URL = re.compile(r"\w{1,20}://([^/]*@|[^?]*\?)")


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


def is_instance_secret(key: str, value: object) -> bool:
    return bool(key in _PRIVATE or SECRET_KEY.search(key) or is_secret_url(value))


def is_secret_url(value: object) -> bool:
    """It has a password, or a query, which may be a signature."""
    return isinstance(value, str) and bool(_SECRET_URL.match(value))


def seal_instance_info(vault: Vault, info: Mapping[str, Any], node: Row | None) -> dict[str, Any]:
    """The values of the columns instance_info and sealed_instance_info."""
    masked, sealed, before = dict(info), {}, node.sealed_instance_info if node else {}
    for key, value in info.items():
        if key in before and value == MASK:
            sealed[key] = before[key]
        elif value not in (None, MASK) and is_instance_secret(key, value):
            text = json.dumps(value)
            # Sealing the same value again would look like a change.
            is_same = key in before and vault.holds(before[key], text)
            masked[key], sealed[key] = MASK, before[key] if is_same else vault.seal(text)
    return {"instance_info": masked, "sealed_instance_info": sealed}


def instance_info(vault: Vault, node: Row) -> dict[str, Any]:
    """Without what came masked in an import, and so is not known."""
    plain = {key: value for key, value in node.instance_info.items() if value != MASK}
    return plain | {key: json.loads(vault.open(value)) for key, value in node.sealed_instance_info.items()}

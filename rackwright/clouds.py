"""Finding the credentials that a command signs in with, by the conventions of OpenStack's clients."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from rackwright_common import state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text

CLOUD = "rackwright"
FILE_NAME = "clouds.yaml"
_SETTINGS = (
    "auth_url",
    "username",
    "password",
    "project_name",
    "project_id",
    "system_scope",
    "cacert",
    "user_domain_id",
    "user_domain_name",
    "project_domain_id",
    "project_domain_name",
    "region_name",
    "interface",
)


def find(cloud: str | None, state_dir: Path | None) -> dict[str, str]:
    if not cloud and not state_dir and os.environ.get("OS_AUTH_URL"):
        return _complete(
            {name: os.environ.get(f"OS_{name.upper()}") for name in _SETTINGS}, "The OS_* environment"
        )
    cloud = cloud or CLOUD
    path, found = _located(cloud, state_dir)
    outer = {
        "password": os.environ.get("OS_PASSWORD"),
        **{name: found.get(name) for name in ("region_name", "interface")},
        "cacert": found.get("cacert") or os.environ.get("OS_CACERT"),
    }
    return _complete(outer | found["auth"], f"The cloud {cloud} in {path}")


def entry(cloud: str) -> dict[str, Any]:
    """All the settings of a cloud that is not ours."""
    found = _located(cloud, None)[1]
    if password := os.environ.get("OS_PASSWORD"):
        found["auth"].setdefault("password", password)
    return found | {"verify": str(found.get("verify")).lower() not in ("false", "no")}


def _located(cloud: str, state_dir: Path | None) -> tuple[Path, dict[str, Any]]:
    places = _places(state_dir)
    for path in places:
        is_named = len(places) == 1  # Then a file that cannot be read is the thing to report.
        if (is_named or os.access(path, os.R_OK)) and (found := _entry_in(path, cloud)):
            return path, found
    raise SetupError(
        f"Found no cloud named {cloud} in {', '.join(map(str, places))}. "
        "Give the server's folder with --state-dir, or set OS_CLIENT_CONFIG_FILE."
    )


def replace_password(path: Path, username: str, password: str) -> bool:
    """Keep the generated file working, if it signs in as this user. Its other lines stay as they are."""
    if not os.access(path, os.W_OK) or _entry_in(path, CLOUD).get("auth", {}).get("username") != username:
        return False
    quoted = json.dumps(password, ensure_ascii=False)
    text, count = re.subn(r"(?m)^( +password:).*$", lambda line: f"{line[1]} {quoted}", read_text(path))
    if count == 1:
        owner = path.stat()
        write_atomically(path, text)
        os.chown(path, owner.st_uid, owner.st_gid)
    return count == 1


def _places(state_dir: Path | None) -> list[Path]:
    if state_dir:
        return [state_dir / FILE_NAME]
    if named := os.environ.get("OS_CLIENT_CONFIG_FILE"):
        return [Path(named)]
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "openstack"
    return [folder / FILE_NAME for folder in (Path(), own, Path("/etc/openstack"), state_folder.default())]


def _entry_in(path: Path, cloud: str) -> dict[str, Any]:
    try:
        # Every value is read as text, so that a password such as 007 or "no" stays what it is.
        clouds = (yaml.load(read_text(path), yaml.BaseLoader) or {}).get("clouds") or {}
        return {**clouds[cloud], "auth": dict(clouds[cloud].get("auth") or {})} if cloud in clouds else {}
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold the password.
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SetupError(f"{path}{line}: this is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        raise SetupError(f"{path} does not have the form clouds: NAME: auth: ...") from None


def _complete(auth: dict[str, Any], where: str) -> dict[str, str]:
    if missing := [name for name in ("auth_url", "username", "password") if not auth.get(name)]:
        raise SetupError(f"{where} lacks {' and '.join(missing)}.")
    if auth.get("cacert") and not Path(str(auth["cacert"])).is_file():
        raise SetupError(f"{where} names the cacert {auth['cacert']}, which is not a file.")
    return {name: str(auth[name]) for name in _SETTINGS if auth.get(name)}

"""Reads packages."""

from state_engine.minion import Minion
from state_engine.system.packages import Choices, package_manager


def _one_or_all(versions: dict[str, str]) -> str | dict[str, str]:
    return next(iter(versions.values())) if len(versions) == 1 else versions


def list_pkgs(minion: Minion) -> dict[str, str]:
    return dict(package_manager(minion).installed().versions)


def version(minion: Minion, *names: str) -> str | dict[str, str]:
    manager = package_manager(minion)
    return _one_or_all(
        {name: manager.installed().versions.get(manager.plain_name(name), "") for name in names}
    )


def latest_version(
    minion: Minion, *names: str, refresh: bool = True, fromrepo: str | None = None
) -> str | dict[str, str]:
    """Empty where nothing newer is on offer."""
    manager = package_manager(minion)
    if refresh:
        manager.refresh()
    have, newer = manager.installed().versions, dict.fromkeys(names, "")
    for name, offered in manager.available(names, Choices(fromrepo)).items():
        if offered and (name not in have or manager.compare(offered[0], have[name]) > 0):
            newer[name] = offered[0]
    return _one_or_all(newer)


def version_cmp(minion: Minion, pkg1: str, pkg2: str, ignore_epoch: bool = False) -> int:
    one, other = (str(each).split(":")[-1] if ignore_epoch else str(each) for each in (pkg1, pkg2))
    return package_manager(minion).compare(one, other)


def refresh_db(minion: Minion) -> bool:
    package_manager(minion).refresh(again=True)
    return True


FUNCTIONS = [list_pkgs, version, latest_version, version_cmp, refresh_db]

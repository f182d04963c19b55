"""Reads the alternatives system."""

from pathlib import Path

from state_engine.minion import Minion


def show_current(minion: Minion, name: str) -> str | bool:
    link = Path("/etc/alternatives", name)
    return str(link.readlink()) if link.is_symlink() else False


def check_installed(minion: Minion, name: str, path: str) -> bool:
    return show_current(minion, name) == path


FUNCTIONS = [show_current, check_installed]

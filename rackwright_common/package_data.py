"""Finding the files that ship inside a package."""

from importlib import import_module
from pathlib import Path


def data_folder(package: str) -> Path:
    # importlib.resources fails on a folder that an editable install maps to another name.
    return Path(next(iter(import_module(package).__path__)))

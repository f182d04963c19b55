"""Finding the system's programs, which are often outside a service's PATH."""

import os
import shutil

from rackwright_common.errors import SetupError


def find(name: str, package: str) -> str:
    if path := shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"):
        return path
    raise SetupError(f"Network boot needs the program {name}. Install the package {package}.")

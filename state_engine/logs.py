"""The log on standard error, which users' modules write to as well."""

import logging
import sys

from state_engine.masking import Secrets
from state_engine.report import harmless

_LEVELS = {"all": 1, "garbage": 1, "trace": 5, "profile": 15, "quiet": 1000}


class _Handler(logging.Handler):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        text = harmless(self._secrets.mask_text(self.format(record)))
        print(f"{record.levelname.lower()}: {text}", file=sys.stderr)


def start_logging(level: str, secrets: Secrets) -> logging.Logger:
    """Users' modules are named below `rackwright_call`, so their own loggers end up here."""
    logger = logging.getLogger("rackwright_call")
    logger.handlers, logger.propagate = [_Handler(secrets)], False
    logger.setLevel(_LEVELS.get(level) or logging.getLevelNamesMapping().get(level.upper(), logging.WARNING))
    return logger

"""Serial numbers for DNS zones, kept in a grain."""

import time

from state_engine.functions.dig import AAAA, A
from state_engine.functions.grains import setval
from state_engine.minion import Minion


def serial(minion: Minion, zone: str = "", update: bool = False) -> int:
    """A dry run gives the number that a real one would, and stores none."""
    grain = f"dnsserial_{zone}" if zone else "dnsserial"
    stored, today = int(minion.grains.get(grain) or 0), int(time.strftime("%Y%m%d01"))
    if not update:
        return stored or today
    number = max(stored + 1, today)
    if not minion.opts["test"]:
        setval(minion, grain, number)
    return number


FUNCTIONS = [serial, A, AAAA]

"""Lengths of time as people write them."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def seconds(text: str) -> int:
    """Raises ValueError, as a pydantic validator must."""
    text = text.strip().lower()
    if not re.fullmatch(r"[0-9]{1,9}|([0-9]{1,9}[smhd]){1,4}", text):
        raise ValueError("give a time such as 90s, 30m, 12h or 7d")
    return sum(int(count) * _SECONDS[unit or "s"] for count, unit in re.findall(r"([0-9]+)([smhd]?)", text))


def spelled(total: float) -> str:
    left, parts = round(total), []
    for unit, size in _SECONDS.items():
        count, left = divmod(left, size)
        parts += [f"{count}{unit}"] * bool(count)
    return "".join(parts) or "0s"

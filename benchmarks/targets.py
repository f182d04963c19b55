"""Printing results beside their targets."""

from collections.abc import Sequence


def report(results: Sequence[tuple[str, float, str, float]]) -> int:
    """Each has a title, a value, "at least" or "at most", and its target. Returns the exit status."""
    missed = 0
    for what, figure, bound, target in results:
        met = figure >= target if bound == "at least" else figure <= target
        missed += not met
        print(f"{what}: {figure:.2f} ({bound} {target}){'' if met else ': MISSED'}")
    return int(missed > 0)

"""Drawing PCI functions as `lspci -tv` does."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from accel_agent.pci.functions import in_bus_order
from accel_agent.pci.model import PciFunction


def lines(shown: Sequence[PciFunction], describe: Callable[[PciFunction], str]) -> list[str]:
    """The bridges that lead to them are drawn too."""
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    functions = {function.address: function for function in shown}
    for function in shown:
        path = (*(function.bridges or [f"above {function.address}"]), function.address)
        for depth, name in enumerate(path):
            children[path[:depth]].add(name)

    def buses(path: tuple[str, ...]) -> Iterator[str]:
        for name in children.get(path, ()):
            if name[-2] == ".":
                yield name[-7:-5]
            yield from buses((*path, name))

    def draw(path: tuple[str, ...]) -> list[str]:
        name = path[-1]
        if path not in children:
            return [f"{name[-4:]}  {describe(functions[name])}"]
        if name.startswith(("pci", "above")):
            return branch(f"[{_root_bus(name)}]-", path)
        first, last = min(buses(path)), max(buses(path))
        return branch(f"{name[-4:]}-[{first if first == last else f'{first}-{last}'}]--", path)

    def branch(label: str, path: tuple[str, ...]) -> list[str]:
        blocks = [draw((*path, name)) for name in sorted(children[path], key=in_bus_order)]
        drawn = []
        for number, (first, *rest) in enumerate(blocks):
            is_last, margin = number == len(blocks) - 1, " " * len(label)
            joint = "--" if len(blocks) == 1 else "\\-" if is_last else "+-"
            drawn.append(
                (margin if number else label) + (joint if label != "-" or joint != "--" else "") + first
            )
            indent = "" if label == "-" and joint == "--" else "  " if is_last else "| "
            drawn += (margin + indent + line for line in rest)
        return drawn

    return branch("-", ()) if shown else []


def _root_bus(name: str) -> str:
    return name[3:] if name.startswith("pci") else name.removeprefix("above ")[:-5]

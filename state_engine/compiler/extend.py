"""Applies `extend` to highdata."""

from dataclasses import replace

from state_engine.compiler.declarations import Declaration
from state_engine.compiler.highdata import Highdata
from state_engine.compiler.references import APPENDING, Declarations, appended
from state_engine.errors import Problems, nearest


def apply_extensions(high: Highdata, problems: Problems) -> None:
    declarations = Declarations(high)
    for modules in high.extensions:
        first = next(iter(modules.values()))
        if high.excludes_sls(first.sls):
            continue
        with problems:
            target = high.states[_target_id(high, declarations, first)]
            owner = next(iter(target.values()))
            for module, extension in modules.items():
                if module in target:
                    _extend(target[module], extension)
                else:
                    target[module] = replace(extension, id=owner.id, sls=owner.sls, env=owner.env)
    high.extensions = []


def _target_id(high: Highdata, declarations: Declarations, extension: Declaration) -> str:
    if extension.id in high.states:
        return extension.id
    found = declarations.find(extension.module, extension.id, globs=False)
    if len(found) == 1:
        return found[0].id
    if found:
        places = " and ".join(str(each.place) for each in found[:2])
        raise extension.place.refusal(
            f"{extension.id!r} is the name of the states at {places}; extend an ID."
        )
    hint = nearest(extension.id, high.states) or " Is its SLS included?"
    raise extension.place.refusal(f"There is no ID {extension.id!r} to extend.{hint}")


def _extend(target: Declaration, extension: Declaration) -> None:
    if extension.function and extension.function != target.function:
        target.function, target.place = extension.function, extension.place
    for key, argument in [*extension.replaced, *extension.arguments.items()]:
        if key in APPENDING and isinstance(argument.value, list):
            argument = appended(target.arguments.get(key), list(argument.items()), argument.place)
        elif key == "name":
            target.arguments.pop("names", None)
        target.arguments[key] = argument
        target.replaced = tuple(each for each in target.replaced if each[0] != key)

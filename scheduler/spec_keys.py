"""Reading `resources:CLASS` and `trait:NAME` keys, as flavors and device profiles write them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from rackwright_common.errors import Invalid
from scheduler import vocabulary
from scheduler.decisions import Labels


@dataclass(frozen=True)
class Wants:
    resources: dict[str, int]
    traits: Labels
    other_keys: list[str]


def parse(specs: Mapping[str, str], field: str) -> Wants:
    """`field` is where the specs are in the request, for error messages."""
    resources, other_keys = {}, []
    traits: dict[str, set[str]] = {"required": set(), "forbidden": set()}
    for key, value in specs.items():
        prefix, _, name = (part.strip() for part in key.partition(":"))
        try:
            if prefix == "resources":
                if not re.fullmatch(r"[0-9]{1,9}", value.strip()):
                    raise ValueError("the value must be a whole number")
                resources[vocabulary.resource_class(name)] = int(value)
            elif prefix == "trait":
                if value not in traits:
                    raise ValueError("the value must be 'required' or 'forbidden'")
                traits[value].add(vocabulary.trait(name))
            elif name and re.fullmatch(r"(resource|trait)[\w-]*", prefix, re.IGNORECASE):
                raise ValueError(
                    "only the prefixes resources: and trait: are supported, without a group suffix"
                )
            else:
                other_keys.append(key)
        except ValueError as error:
            sentence = str(error) if str(error).endswith((".", "?")) else f"{error}."
            raise Invalid(f"{field}.{key[:80]}: {sentence}") from None
    return Wants(resources, Labels.model_validate(traits), other_keys)

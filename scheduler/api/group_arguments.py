"""Reading the arguments that describe providers: resources, required, member_of and in_tree."""

import re
from collections.abc import Sequence

from rackwright_common.errors import Invalid
from rackwright_common.http.models import MAX_INT, as_uuid
from rackwright_common.http.versions import Version
from scheduler.api.dialect import BAD_QUERY
from scheduler.candidates.query import Group
from scheduler.decisions import ANY, Labels

MAX_NAMES = 256  # In one group's resources, traits or aggregates.
UNKNOWN_CLASS = "Invalid resource class in resources parameter: "
_BAD_FORM = (
    "Badly formed resources parameter. Expected resources query string parameter in form: "
    "?resources=VCPU:2,MEMORY_MB:1024. Got: {}."
)


def group(
    version: Version,
    resources: str | None,
    required: Sequence[str],
    member_of: Sequence[str],
    in_tree: str | None,
) -> Group:
    if any(
        sum(value.count(",") + 1 for value in values) > MAX_NAMES
        for values in ([resources or ""], required, member_of)
    ):
        raise Invalid(f"{BAD_QUERY}: one argument may list at most {MAX_NAMES} names.", code="too_complex")
    tree = as_uuid(in_tree.strip()) if in_tree else None
    if in_tree is not None and not tree:
        raise Invalid(
            f"{BAD_QUERY}: Expected 'in_tree' parameter to be a format of uuid. Got: {in_tree[:80]}"
        )
    amounts = () if resources is None else _resources(resources)
    return Group(amounts, traits(required, version), _aggregates(member_of, version), tree)


def traits(values: Sequence[str], version: Version) -> Labels:
    """Before 1.39, only the last of several values counts."""
    names, any_of = set(), []
    for value in values if version >= (1, 39) else values[-1:]:
        items = {item.strip() for item in value.removeprefix("in:").split(",")}
        negated = any(item.startswith("!") for item in items)
        if value.startswith("in:") and version < (1, 39):
            raise Invalid(
                f"{BAD_QUERY}: The format 'in:HW_CPU_X86_VMX,CUSTOM_MAGIC' only supported since microversion "
                f"1.39. Got: {value[:255]}"
            )
        if value.startswith("in:") and negated:
            raise Invalid(f"{BAD_QUERY}: a list after 'in:' cannot have forbidden traits. Got: {value[:255]}")
        if items & {"", "!"} or (negated and version < (1, 22)):
            form = "HW_CPU_X86_VMX,!CUSTOM_MAGIC" if version >= (1, 22) else "HW_CPU_X86_VMX,CUSTOM_MAGIC"
            raise Invalid(
                f"{BAD_QUERY}: Expected 'required' parameter value of the form: {form}. Got: {value[:255]}"
            )
        if value.startswith("in:"):
            any_of.append(frozenset(items))
        else:
            names |= items
    if not (names or any_of):
        return ANY
    required = frozenset(name for name in names if not name.startswith("!"))
    return Labels(
        required=required, forbidden=frozenset(name[1:] for name in names - required), any_of=tuple(any_of)
    )


def contradictions(labels: Labels) -> list[str]:
    return [", ".join(sorted(choice)) for choice in labels.choices if choice <= labels.forbidden]


def _resources(text: str) -> tuple[tuple[str, int], ...]:
    if not text.strip():
        raise Invalid(_BAD_FORM.format("empty string"))
    amounts = {}
    for entry in text.split(","):
        if entry.count(":") != 1:
            raise Invalid(_BAD_FORM.format(entry[:255]))
        name, amount = entry[:600].split(":")
        if not re.fullmatch(r"\s*[-+]?[0-9]{1,30}\s*", amount):
            raise Invalid(f"Requested resource {name} expected positive integer amount. Got: {amount}.")
        if int(amount) < 1:
            raise Invalid(f"Requested resource {name} requires amount >= 1. Got: {amount}.")
        amounts[name] = min(int(amount), MAX_INT + 1)  # That is already more than any max_unit.
    return tuple(amounts.items())


def _aggregates(values: Sequence[str], version: Version) -> Labels:
    if len(values) > 1 and version < (1, 24):
        raise Invalid("Multiple member_of parameters are not supported before version 1.24.")
    any_of, forbidden = [], set()
    for value in values:
        if value.startswith("!") and version < (1, 32):
            raise Invalid(
                "Forbidden member_of parameters are not supported in the specified microversion. "
                "They need 1.32."
            )
        listed = value.removeprefix("!")
        if "," in listed and not listed.startswith("in:"):
            raise Invalid(
                "Multiple values for 'member_of' must be prefixed with the 'in:' or '!in:' keyword using the "
                f"valid microversion. Got: {value[:255]}"
            )
        uuids = {as_uuid(item) or "" for item in listed.removeprefix("in:").split(",")}
        if "" in uuids:
            raise Invalid(
                f"{BAD_QUERY}: Expected 'member_of' parameter to contain valid UUID(s). Got: {value[:255]}"
            )
        if value.startswith("!"):
            forbidden |= uuids
        else:
            any_of.append(frozenset(uuids))
    return Labels(any_of=tuple(any_of), forbidden=frozenset(forbidden)) if values else ANY

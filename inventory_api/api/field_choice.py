"""The `fields` and `detail` arguments, which choose what a reply shows of each node or port."""

from collections.abc import Set
from typing import Annotated

from pydantic import BaseModel

from rackwright_common.errors import Invalid, did_you_mean
from rackwright_common.http.models import Input, Paged
from rackwright_common.http.versions import Since


class FieldQuery(Input):
    fields: Annotated[str | None, Since(1, 8)] = None


class ListQuery(FieldQuery, Paged):
    detail: Annotated[bool, Since(1, 43)] = False


def left_out(model: type[BaseModel], fields: str | None, usual: Set[str] | None = None) -> dict[str, bool]:
    """What to exclude, given `fields` or else the `usual` ones or else all."""
    known = model.model_fields.keys()
    shown = {name.strip() for name in fields.split(",")} if fields else usual or known
    if unknown := sorted(shown - known):
        raise Invalid(f"fields: {unknown[0][:80]} is not supported." + did_you_mean(unknown[0], known))
    return dict.fromkeys(known - shown - {"links"}, True)

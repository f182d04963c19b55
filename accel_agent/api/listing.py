"""What the Accelerator API's lists share: their filters, and paging only for a caller that asks for it."""

from collections.abc import Collection
from typing import Any

from pydantic import Field

from rackwright_common.db.pages import Window
from rackwright_common.errors import Invalid
from rackwright_common.http import versions
from rackwright_common.http.call import Call
from rackwright_common.http.dialect import Arguments, Dialect
from rackwright_common.http.models import MAX_INT, Output, Paged, ShortText
from rackwright_common.http.routes import Shape


class AcceleratorDialect(Dialect):
    def query(self, shape: Shape, arguments: Arguments, version: versions.Version) -> Any:
        repeated = {name: values for name, values in arguments.items() if name.startswith("filters.")}
        others = {name: values for name, values in arguments.items() if name not in repeated}
        super().query(shape, others, version)  # It refuses any other that is repeated.
        return self.body(shape, {name: values[0] for name, values in others.items()} | repeated, version)


class Filtered(Paged):
    fields: list[ShortText] = Field(default=[], alias="filters.field")
    values: list[ShortText] = Field(default=[], alias="filters.value")
    operators: list[ShortText] = Field(default=[], alias="filters.op")

    def terms(self, known: Collection[str]) -> dict[str, str]:
        if len(self.fields) != len(self.values) or set(self.operators) - {"eq"}:
            raise Invalid("filters: each field needs one value, and the only op is eq.")
        if unknown := set(self.fields).difference(known):
            raise Invalid(f"filters.field: {min(unknown)} is not one of {', '.join(known)}.")
        named = {name: value for name, value in self if name in known and value is not None}
        return named | dict(zip(self.fields, self.values, strict=True))


class Listing(Output):
    next: str | None = Field(exclude_if=lambda url: url is None)


def window(call: Call, query: Paged) -> Window:
    """Cyborg's clients expect a whole list."""
    return call.window(query) if query.limit else Window(MAX_INT - 1, query.marker)

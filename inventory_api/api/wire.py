"""What the Bare Metal API's resources share: choosing fields, sorting, paging and links."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from inventory_api.records import Records
from rackwright_common.db.columns import Json, Row
from rackwright_common.db.pages import Page, Window
from rackwright_common.errors import Invalid, NotAcceptable, did_you_mean
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Link, Output, Paged
from rackwright_common.http.routes import Plain
from rackwright_common.http.versions import Since, first_versions


class FieldQuery(Input):
    fields: Annotated[str | None, Since(1, 8)] = None


class ListQuery(FieldQuery, Paged):
    detail: Annotated[bool, Since(1, 43)] = False
    sort_key: str = "id"
    sort_dir: Literal["asc", "desc"] = "asc"

    def filters(self, *but: str) -> dict[str, Any]:
        """What a subclass adds, where it is given."""
        return self.model_dump(exclude={*ListQuery.model_fields, *but}, exclude_none=True)


class Stored(Output):
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class Listing(Output):
    next: str | None = Field(default=None, description="Absent on the last page.")


def link(url: str) -> list[dict[str, str]]:
    return [{"href": url, "rel": "self"}, {"href": url.replace("/v1/", "/", 1), "rel": "bookmark"}]


@dataclass(frozen=True)
class Resource:
    """Replies are built as plain values: through models, a page of nodes takes three times as long."""

    model: type[BaseModel]  # It gives the fields, and the first version of each.
    collection: str
    summary: Collection[str]
    records: Records | None = None
    derive: Callable[[Call, dict[str, Any], str], None] = lambda call, values, url: None
    key: str = "uuid"

    def one(self, call: Call, row: Row | Mapping[str, Any], fields: str | None = None) -> Plain[Any]:
        return Plain(self._views(call, [row], self._shown(call, fields, None))[0])

    def created(self, call: Call, row: Row) -> Plain[Any]:
        return replace(
            self.one(call, row), headers={"Location": call.url(f"/v1/{self.collection}/{row.uuid}")}
        )

    def many(self, call: Call, page: Page, query: ListQuery, rows: list[Any] | None = None) -> Plain[Any]:
        """`rows` stand in for the page's own."""
        detail = query.detail or call.path.removesuffix(".json").endswith("/detail")
        if detail and query.fields:
            raise Invalid("fields: this cannot be combined with detail.")
        shown = self._shown(call, query.fields, None if detail else self.summary)
        body: dict[str, Any] = {
            self.collection: self._views(call, page.rows if rows is None else rows, shown)
        }
        return Plain(body | ({"next": url} if (url := call.next_url(page)) else {}))

    def window(self, call: Call, query: ListQuery) -> Window:
        columns = self.records.table.c if self.records else ()
        sortable = [
            "id",
            *(c.name for c in columns if c.name in self.model.model_fields and not isinstance(c.type, Json)),
        ]
        if query.sort_key not in sortable:
            hint = did_you_mean(query.sort_key, sortable)
            raise Invalid(f"sort_key: a list cannot be sorted by {query.sort_key[:80]}.{hint}")
        self._shown(call, None if query.sort_key == "id" else query.sort_key, None)
        return replace(call.window(query), sort_key=query.sort_key, descending=query.sort_dir == "desc")

    def _shown(self, call: Call, fields: str | None, usual: Collection[str] | None) -> list[str]:
        known, first = self.model.model_fields, first_versions(self.model)
        asked = [name.strip() for name in fields.split(",")] if fields else []
        for name in asked:
            if name not in known:
                raise Invalid(f"fields: {name[:80]} is not supported." + did_you_mean(name, known))
            if first.get(name, call.version) > call.version:
                raise NotAcceptable(
                    f"{name}: this needs version {first[name]}; the request has {call.version}."
                )
        chosen = {*(asked or usual or known), "links"}
        return [name for name in known if name in chosen and first.get(name, call.version) <= call.version]

    def _views(self, call: Call, rows: list[Any], shown: list[str]) -> list[dict[str, Any]]:
        base, views = call.url(f"/v1/{self.collection}/"), []
        times = [name for name in shown if name.endswith("_at")]
        columns = getattr(rows[0], "_fields", None) if rows else None
        for row in rows:
            values = dict(zip(columns, row, strict=True) if columns else row)
            values["links"] = link(url := base + values[self.key])
            self.derive(call, values, url)
            for name in times:
                if isinstance(moment := values[name], datetime):
                    values[name] = moment.isoformat(timespec="seconds")
            views.append({name: values[name] for name in shown})
        return views

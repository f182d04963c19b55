"""How much a provider has given out, and how much a project holds."""

from collections import Counter
from typing import Annotated

from pydantic import Field

from rackwright_common.auth.rules import READER, SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler.api import providers as provider_api
from scheduler.api.schemas import Identifier, Schema
from scheduler.ledger import inventories, providers, usages

READ = Rule("placement:usages", READER, "See what the project holds in all.")
READ_ALL = Rule("placement:usages:all_projects", SITE_READER, "See what any project holds in all.")
routes = Routes()


class UsageQuery(Schema):
    project_id: Identifier
    user_id: Identifier | None = None
    consumer_type: Annotated[
        Annotated[Identifier, Field(pattern=r"^([A-Z0-9_]+|all|unknown)$")] | None, Since(1, 38)
    ] = None


class ProviderUsages(Output):
    resource_provider_generation: int
    usages: dict[str, int]


class ProjectUsages(Output):
    usages: dict[str, int] | dict[str, dict[str, int]]  # From 1.38, for each consumer type.


@routes.get("/resource_providers/<uuid>/usages", provider_api.READ)
def show_provider_usages(call: Call, uuid: str) -> ProviderUsages:
    with call.db.snapshot() as conn:
        generation, rows = providers.get(conn, uuid).generation, inventories.rows_of(conn, uuid)
    return ProviderUsages(
        resource_provider_generation=generation, usages={name: row.used for name, row in rows.items()}
    )


@routes.get("/usages", READ, since=Since(1, 9), also=(READ_ALL,))
def show_project_usages(call: Call, query: UsageQuery) -> ProjectUsages:
    if query.project_id != call.caller.project_id:
        call.require(READ_ALL)
    with call.db.snapshot() as conn:
        amounts, counts = usages.by_type(conn, query.project_id, query.user_id)
    if call.version < (1, 38):
        return ProjectUsages(usages=sum(map(Counter, amounts.values()), Counter[str]()))
    by_type = {kind: held | {"consumer_count": counts.get(kind, 0)} for kind, held in amounts.items()}
    if by_type and query.consumer_type == "all":
        by_type = {"all": sum(map(Counter, by_type.values()), Counter[str]())}
    return ProjectUsages(
        usages={kind: held for kind, held in by_type.items() if query.consumer_type in (None, kind)}
    )

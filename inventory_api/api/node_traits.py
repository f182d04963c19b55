"""A node's traits."""

from collections.abc import Callable, Collection

from pydantic import TypeAdapter

from inventory_api import enrolment, nodes
from inventory_api.api.nodes import READ, UPDATE
from rackwright_common.errors import MethodNotAllowed, NotFound
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since
from scheduler.vocabulary import Trait

routes = Routes(since=Since(1, 37))


class NewTraits(Input):
    traits: list[Trait]


class Traits(Output):
    traits: list[str]


@routes.get("/v1/nodes/<ident>/traits", READ)
def list_traits(call: Call, ident: str) -> Traits:
    with call.db.read() as conn:
        return Traits(traits=nodes.get(conn, ident).traits)


@routes.put("/v1/nodes/<ident>/traits", UPDATE, status=204, too_old=MethodNotAllowed)
def set_traits(call: Call, ident: str, body: NewTraits) -> None:
    _change(call, ident, lambda _: body.traits)


@routes.put("/v1/nodes/<ident>/traits/<trait>", UPDATE, status=204, too_old=MethodNotAllowed)
def add_trait(call: Call, ident: str, trait: str) -> None:
    json_input.validate(TypeAdapter(NewTraits), {"traits": [trait]})
    _change(call, ident, lambda traits: [*traits, trait])


@routes.delete("/v1/nodes/<ident>/traits", UPDATE, status=204, too_old=NotFound)
def remove_traits(call: Call, ident: str) -> None:
    _change(call, ident, lambda _: [])


@routes.delete("/v1/nodes/<ident>/traits/<trait>", UPDATE, status=204, too_old=NotFound)
def remove_trait(call: Call, ident: str, trait: str) -> None:
    def without(traits: list[str]) -> set[str]:
        if trait not in traits:
            raise NotFound(f"Node {ident} does not have the trait {trait}.")
        return set(traits) - {trait}

    _change(call, ident, without)


def _change(call: Call, ident: str, changed: Callable[[list[str]], Collection[str]]) -> None:
    with call.db.write() as conn:
        node = nodes.get_to_change(conn, ident)
        enrolment.set_traits(conn, node, changed(node.traits))

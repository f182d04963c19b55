"""Key pairs: each user's own SSH public keys."""

from typing import Annotated, Literal

from pydantic import Field

from compute_api import key_pairs
from rackwright_common.auth.rules import ADMIN, ANY_USER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, Paged
from rackwright_common.http.routes import Empty, Plain, Routes
from rackwright_common.http.versions import Since

OWN = Rule("compute:key_pairs:own", ANY_USER, "See, add and delete one's own key pairs.")
ANY = Rule("compute:key_pairs:all_users", ADMIN, "See, add and delete any user's key pairs.")
routes = Routes(also=(ANY,))


class Owner(Input):
    user_id: Annotated[Label | None, Since(2, 10)] = None

    def user(self, call: Call) -> str:
        if self.user_id not in (None, call.caller.user_id):
            call.require(ANY)
        return self.user_id or call.caller.user_id or ""


class KeyQuery(Paged, Owner):
    pass


class NewKey(Owner):
    name: Annotated[Label, Field(pattern=r"^[^/]+$")]
    public_key: Annotated[str, Field(max_length=16384)] | None = None
    type: Annotated[Literal["ssh"], Since(2, 2)] = "ssh"


class NewKeyBody(Input):
    keypair: NewKey


class Key(Output):
    id: int
    name: str
    user_id: str
    public_key: str
    fingerprint: str
    type: str = "ssh"
    deleted: bool = False
    created_at: Instant


class OneKey(Output):
    keypair: Key


class KeyList(Output):
    keypairs: list[OneKey]


@routes.get("/v2.1/os-keypairs", OWN)
def list_key_pairs(call: Call, query: KeyQuery) -> KeyList:
    with call.db.read() as conn:
        rows = key_pairs.of(conn, query.user(call))
        after = key_pairs.get(conn, query.user(call), query.marker).id if query.marker else 0
    return KeyList(keypairs=[_view(row) for row in rows if row.id > after][: query.limit or None])


@routes.post("/v2.1/os-keypairs", OWN, status=201)
def create_key_pair(call: Call, body: NewKeyBody) -> Plain[OneKey]:
    if not (new := body.keypair).public_key:
        raise Invalid("keypair.public_key: this is needed. No private key is made here: use ssh-keygen.")
    with call.db.write() as conn:
        made = _view(key_pairs.create(conn, new.user(call), new.name, new.public_key))
    return Plain(made.model_dump(mode="json"), status=200 if call.version < (2, 2) else 201)


@routes.get("/v2.1/os-keypairs/<name>", OWN)
def show_key_pair(call: Call, name: str, query: Owner) -> OneKey:
    with call.db.read() as conn:
        return _view(key_pairs.get(conn, query.user(call), name))


@routes.delete("/v2.1/os-keypairs/<name>", OWN, status=204)
def delete_key_pair(call: Call, name: str, query: Owner) -> Empty:
    with call.db.write() as conn:
        key_pairs.delete(conn, query.user(call), name)
    return Empty(status=202 if call.version < (2, 2) else 204)


def _view(row: Row) -> OneKey:
    return OneKey(keypair=Key(**row._asdict()))

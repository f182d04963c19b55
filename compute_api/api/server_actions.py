"""What can be done to a server. All of it comes through one route."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from compute_api import consoles, lifecycle, move_steps, moves
from compute_api.api.flavors import READ_PRIVATE
from compute_api.api.new_servers import Seconds, flavor_named
from compute_api.api.server_rules import CHANGE, CHANGE_ANY, DELETE, DELETE_ANY, MOVE, locked
from compute_api.migrations import Kind
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, Output
from rackwright_common.http.routes import Empty, Routes

routes = Routes()


class Reboot(Input):
    type: Annotated[Literal["SOFT", "HARD"], BeforeValidator(lambda text: str(text).upper())]


class Resize(Input):
    flavor_ref: Label = Field(alias="flavorRef", coerce_numbers_to_str=True)
    disk_config: Literal["AUTO", "MANUAL"] = Field(default="MANUAL", alias="OS-DCF:diskConfig")


class Destination(Input):
    host: Label | None = None


class LiveMigration(Destination):
    """Disks are always local, so they are always copied."""

    block_migration: bool | Literal["auto"] = "auto"
    disk_over_commit: bool = False


class Evacuation(Destination):
    on_shared_storage: Literal[False] = Field(default=False, alias="onSharedStorage")


class ConsoleQuery(Input):
    length: Annotated[int, Field(ge=-1)] | None = None


class Renewal(Input):
    expires: Annotated[Seconds, Field(ge=1)]


class Action(Input):
    """Exactly one of these. Those that take nothing are given null."""

    start: Any = Field(default=None, alias="os-start")
    stop: Any = Field(default=None, alias="os-stop")
    reboot: Reboot | None = None
    resize: Resize | None = None
    confirm: Any = Field(default=None, alias="confirmResize")
    revert: Any = Field(default=None, alias="revertResize")
    migrate: Destination | None = None
    live: LiveMigration | None = Field(default=None, alias="os-migrateLive")
    evacuate: Evacuation | None = None
    console: ConsoleQuery | None = Field(default=None, alias="os-getConsoleOutput")
    delete: Any = Field(default=None, alias="forceDelete")
    renew: Renewal | None = None


class ConsoleOutput(Output):
    output: str


_MOVES = {"migrate": Kind.COLD, "live": Kind.LIVE, "evacuate": Kind.EVACUATION}
_ALSO = CHANGE_ANY, MOVE, DELETE, DELETE_ANY, READ_PRIVATE


@routes.post("/v2.1/servers/<server_id>/action", CHANGE, slow=True, also=_ALSO)
def act_on_server(call: Call, server_id: str, body: Action) -> ConsoleOutput | Empty:
    if len(body.model_fields_set) != 1:
        raise Invalid("The body must name exactly one action.")
    [name], project_id = body.model_fields_set, call.project_unless(CHANGE_ANY)
    if name == "console":
        lines = consoles.read(call.db, server_id, project_id).splitlines(keepends=True)
        most = body.console.length if body.console else None
        return ConsoleOutput(
            output="".join(lines if most in (None, -1) else lines[max(len(lines) - (most or 0), 0) :])
        )
    if name in _MOVES:
        call.require(MOVE)
        host = (getattr(body, name) or Destination()).host
        moves.begin(call.runtime, server_id, project_id, moves.Wish(_MOVES[name], call.caller, host))
    elif body.resize:
        with call.db.read() as conn:
            flavor = flavor_named(conn, call, body.resize.flavor_ref)
        moves.begin(call.runtime, server_id, project_id, moves.Wish(Kind.RESIZE, call.caller, flavor=flavor))
    else:
        _act(call, server_id, name, body)
    return Empty(status={"confirm": 204, "evacuate": 200}.get(name, 202))


def _act(call: Call, server_id: str, name: str, body: Action) -> None:
    conf, by = call.conf, call.caller
    with call.db.write() as conn:
        server = locked(conn, call, server_id, DELETE_ANY if name == "delete" else CHANGE_ANY)
        if name in ("start", "stop"):
            lifecycle.switch(conn, conf, server, lifecycle.START if name == "start" else lifecycle.STOP, by)
        elif body.reboot:
            lifecycle.switch(
                conn, conf, server, lifecycle.RESET if body.reboot.type == "HARD" else lifecycle.REBOOT, by
            )
        elif name in ("confirm", "revert"):
            (move_steps.confirm if name == "confirm" else move_steps.revert)(conn, conf, server, by)
        elif name == "delete":
            call.require(DELETE)
            lifecycle.delete(conn, conf, server, by)
        elif body.renew:
            lifecycle.renew(conn, server, body.renew.expires)
        else:
            raise Invalid(f"{name}: this must be an object.")

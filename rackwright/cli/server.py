"""rackwright server"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.grammar import Pointer, unlisted
from rackwright.cli.parameters import Duration, as_csv, as_json, with_outcome
from rackwright_common.errors import Conflict, NotFound, some

if TYPE_CHECKING:
    from rackwright.client import Client


@click.group(commands=[Pointer(verb, f"openstack server {verb}") for verb in ("create", "delete")])
def server() -> None:
    """See where servers and leases are, and why. To create them, use 'openstack server'."""


@server.command("list")
@click.option("--host", shell_complete=completion.HOSTS, help="Only those on this host.")
@as_csv
@as_json
@with_client
def list_servers(client: "Client", host: str | None, as_json: bool) -> None:
    """Show all servers that you may see."""
    found = visible(client, "/servers/detail", host)
    if as_json:
        output.print_json(found)
        return
    rows = (
        (
            each["name"],
            each["OS-EXT-STS:task_state"] or each["status"].lower(),
            each["flavor"]["original_name"],
            each.get("OS-EXT-SRV-ATTR:host"),
            each["id"],
            each.get("fault", {}).get("message"),
        )
        for each in found
    )
    empty = "There are none. Start one with 'openstack server create'."
    output.print_table(("Server", "Status", "Flavor", "Host", "Id", "Why"), rows, empty=empty)


@server.command()
@click.argument("server", shell_complete=completion.SERVERS)
@as_json
@with_client
def explain(client: "Client", server: str, as_json: bool) -> None:
    """Show why a server is where it is, or why it is nowhere."""
    found = client.call("compute", "GET", f"/servers/{_find(client, server)}/explanation")
    if as_json:
        output.print_json(found)
        return
    output.say(f"{found['name']} ({found['id']}, flavor {found['flavor']}) is {found['status']}.")
    for label, text in (*_reasons(found), *(_hosting(found["hosting"]) if found["hosting"] else ())):
        if text:
            output.say(f"  {label + ':':14}{text}")


@server.command()
@click.argument("server", metavar="LEASE", shell_complete=completion.SERVERS)
@click.argument("time", type=Duration())
@with_client
@with_outcome
def renew(client: "Client", server: str, time: int) -> object:
    """Let a lease expire TIME from now, such as 12h."""
    path = f"/servers/{_find(client, server)}"
    client.call("compute", "POST", f"{path}/action", {"renew": {"expires": time}})
    found = client.call("compute", "GET", f"{path}/explanation")
    when = f"at {output.utc(found['expires_at'])}" if found["expires_at"] else "that long after it is ready"
    output.say(f"{found['name']} expires {when}.")
    return found


server.add_command(unlisted(explain, "show"))
bare_explain, bare_renew = unlisted(explain, "explain"), unlisted(renew, "renew")


def visible(client: "Client", path: str, host: str | None) -> list[Any]:
    """All projects' servers, or else the user's own."""
    from rackwright_common.remote import RemoteError

    try:
        return list(client.each("compute", path, "servers", host=host, all_tenants=True))
    except RemoteError as error:
        if error.status != 403:
            raise
        return list(client.each("compute", path, "servers", host=host))


def _find(client: "Client", ident: str) -> str:
    """An admin's search goes on to other projects."""
    import uuid

    from rackwright_common.remote import RemoteError

    try:
        return str(uuid.UUID(ident))
    except ValueError:
        pass
    for scope in ({}, {"all_tenants": True}):
        try:
            found = [
                each["id"]
                for each in client.each("compute", "/servers", "servers", name=ident, **scope)
                if each["name"] == ident
            ]
        except RemoteError as error:
            if not (scope and error.status == 403):
                raise
        if len(found) > 1:
            raise Conflict(f"Several servers are named {ident}. Give one of their ids: {some(found, 10)}.")
        if found:
            return str(found[0])
    raise NotFound(f"There is no server {ident}. One that has been deleted is found only by its id.")


def _reasons(found: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    if waiting := found["waiting"]:
        kept = f" Hosts kept for it: {waiting['hosts_kept']}." if waiting["hosts_kept"] else ""
        until = output.utc(waiting["until"])
        yield "Queue", f"Place {waiting['place']}, priority {waiting['priority']}, until {until}.{kept}"
    elif found["deadline"]:
        yield "Now", f"{found['phase'].capitalize()}, until {output.utc(found['deadline'])} at the latest."
    yield "Trouble", found["host_trouble"] and "I" + found["host_trouble"][1:]
    yield "Fault", None if waiting else found["fault"]
    is_said = not waiting and (found["decision"] or "") in (found["fault"] or "")
    yield "Scheduler", None if is_said else found["decision"]
    yield "Expires", found["expires_at"] and output.utc(found["expires_at"])


def _hosting(found: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    yield "Host", found["host"]
    yield "Devices", ", ".join(found["devices"])
    yield "Scores", ", ".join(f"{name} {score:.3g}" for name, score in found["scores"].items())
    yield "Nearest miss", (found["nearest_miss"] or "").removeprefix("The nearest miss is ")
    yield "Kept for it", ", ".join(found["hosts_kept"])
    for host, why in found["failures"].items():
        yield "Failed", f"on {host}. {why}"
    for move in found["moves"]:
        route = f"from {move['source_host']}" + (f" to {move['target_host']}" if move["target_host"] else "")
        end = f"{move['status']}. {move['reason'] or ''}".rstrip()
        yield "Move", f"{output.utc(move['created_at'])}, {move['kind']} {route}: {end}"
    yield "Still held by", ", ".join(found["unreleased_on"])

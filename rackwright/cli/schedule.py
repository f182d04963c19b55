"""rackwright schedule, and release"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import as_json, with_outcome
from rackwright_common.errors import SetupError

if TYPE_CHECKING:
    from rackwright.client import Client

_NO_ROOM = 3


class _BadRequest(click.ClickException):
    exit_code = 2


def _pairs(_context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, Any]:
    """A hint that is given several times becomes a list."""
    found: dict[str, list[str]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{text} must have the form {(parameter.metavar or '').strip('[].')}.")
        if key in found and parameter.name != "hints":
            raise click.BadParameter(f"{key} is given twice.")
        found.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}


@click.command()
@click.argument("resources", metavar="[CLASS=AMOUNT]...", nargs=-1, callback=_pairs)
@click.option("--count", type=int, help="Place this many, or none.")
@click.option("--trait", "required_traits", multiple=True, metavar="NAME", help="A trait that is required.")
@click.option(
    "--without-trait", "forbidden_traits", multiple=True, metavar="NAME", help="One that is forbidden."
)
@click.option("--zone", "availability_zone", metavar="NAME", help="Only hosts in this zone.")
@click.option(
    "--aggregate", "aggregates", multiple=True, metavar="NAME", help="Only hosts in this aggregate."
)
@click.option(
    "--without-aggregate", "forbidden_aggregates", multiple=True, metavar="NAME", help="No host in this one."
)
@click.option("--host", metavar="NAME", shell_complete=completion.HOSTS, help="Only this host.")
@click.option("--without-host", "excluded_hosts", multiple=True, metavar="NAME", help="Not this host.")
@click.option(
    "--hint", "hints", multiple=True, callback=_pairs, metavar="KEY=VALUE", help="Such as group=web."
)
@click.option(
    "--property",
    "extra_specs",
    multiple=True,
    callback=_pairs,
    metavar="KEY=VALUE",
    help="An extra spec, as on a flavor.",
)
@click.option(
    "--pack-by", metavar="KEY", help="Put all in one host, or one value of an aggregate key such as rack."
)
@click.option(
    "--spread-by", metavar="KEY", help="Spread evenly over hosts, or over the values of an aggregate key."
)
@click.option("--spread-limit", type=int, help="The most members for one host or value of --spread-by.")
@click.option(
    "--file", type=click.Path(path_type=Path), help="A request as YAML or JSON. Options override it."
)
@click.option("--key", "idempotency_key", help="Repeating the command with this key claims nothing more.")
@click.option("--dry-run", is_flag=True, help="Decide, but claim nothing.")
@click.option("--how-many", is_flag=True, help="Say how many more of these fit, and claim nothing.")
@as_json
@with_client
def schedule(client: "Client", file: Path | None, how_many: bool, as_json: bool, **fields: Any) -> None:
    """Choose hosts for a workload and claim its resources, or say why none fits.

    For example: rackwright schedule VCPU=8 MEMORY_MB=65536 PGPU=2 --count 4 --pack-by rack

    It exits with 3 if nothing fits, and with 2 if the request is wrong.
    """
    from rackwright_common.logs import printable
    from rackwright_common.remote import RemoteError
    from rackwright_common.text_files import read_yaml

    body = read_yaml(file) if file else {}
    if not isinstance(body, dict):
        raise SetupError(f"{file} must hold the fields of one request, such as resources or members.")
    for name, value in fields.items():
        if value or type(value) is int:
            body[name] = (
                body[name] | value if isinstance(value, dict) and isinstance(body.get(name), dict) else value
            )
    if not (body.get("resources") or body.get("members") or body.get("extra_specs")):
        raise click.UsageError("Name the resources, as in VCPU=2 PGPU=1, or give a --file that does.")
    if how_many:
        body = {
            name: value
            for name, value in body.items()
            if name not in ("dry_run", "idempotency_key", "consumer_type")
        }
    try:
        answer = client.call("placement", "POST", "/schedule/capacity" if how_many else "/schedule", body)
    except RemoteError as error:
        if error.status == 400:
            raise _BadRequest(printable(error.message)) from None
        if "explanation" not in error.body:
            raise
        answer = error.body
    if as_json:
        output.print_json(answer)
    else:
        _print(answer)
    if "errors" in answer:
        raise click.exceptions.Exit(_NO_ROOM)


@click.command()
@click.argument("consumers", metavar="CONSUMER...", nargs=-1, required=True)
@with_client
@with_outcome
def release(client: "Client", consumers: tuple[str, ...]) -> object:
    """Give back what schedule claimed."""
    from rackwright.client import segment
    from rackwright_common.remote import RemoteError

    problems = []
    for consumer in consumers:
        try:
            client.call("placement", "DELETE", f"/allocations/{segment(consumer)}")
            click.echo(f"Released {consumer}.")
        except RemoteError as error:
            if error.status not in (404, 409):
                raise
            problems.append(error.message)
    if problems:
        raise SetupError("\n".join(problems), code="list")
    return {"released": consumers}


def _print(answer: Mapping[str, Any]) -> None:
    from rackwright_common.logs import printable

    explanation, placements = answer["explanation"], answer.get("placements", [])
    if "fits" in answer:
        click.echo(f"{'' if answer['exact'] else 'About '}{answer['fits']} more would fit.")
    lines = [explanation["summary"]]
    miss = explanation["nearest_miss"]
    if miss and not (placements and miss["lacks"][0]["constraint"] == "host"):
        lacks = (
            each["lacking"] + ("" if each["free"] is None else f" (it has {each['free']})")
            for each in miss["lacks"]
        )
        lines.append(f"The nearest miss is {miss['host']}: {'; '.join(lacks)}.")
    click.echo("\n".join(map(printable, lines)), err="errors" in answer)
    if placements:
        rows = (
            (
                each["member"] or number,
                each["host"],
                each["consumer_uuid"] or "(dry run)",
                _score(each["scores"]),
            )
            for number, each in enumerate(placements, 1)
        )
        output.print_table(("Member", "Host", "Consumer", "Score"), rows)
    for number, each in enumerate(placements, 1):
        if devices := _devices(each["devices"]):
            output.say(f"Devices of {each['member'] or number}: {devices}")


def _devices(devices: Sequence[Mapping[str, Any]]) -> str:
    """Each with the NICs that serve it."""
    return ", ".join(
        " + ".join(
            each["address"]
            for each in devices
            if each is lead or each["paired_with"] == lead["provider_uuid"]
        )
        for lead in devices
        if lead["address"] and not lead["paired_with"]
    )


def _score(scores: Mapping[str, float]) -> str:
    parts = ", ".join(f"{name} {score:.2f}" for name, score in scores.items() if score)
    return f"{sum(scores.values()):.2f}" + (f" ({parts})" if parts else "")

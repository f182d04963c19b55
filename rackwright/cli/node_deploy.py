"""rackwright node deploy, and follow"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from rackwright.cli import completion, output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import FILE, as_json

if TYPE_CHECKING:
    from rackwright.client import Client
    from rackwright.procedures.deploys import Standing

_KINDS_OF_USER_DATA = (
    "#!",
    "#include",
    "#cloud-",
    "#part-handler",
    "## template",
    "content-type",
    "mime-",
    "{",
)


@click.command()
@click.argument("names", metavar="NODE...", nargs=-1, required=True, shell_complete=completion.NODES)
@click.option("--image", required=True, help="A whole disk, raw or qcow2: an image's name or id, or a URL.")
@click.option("--checksum", help="Its SHA-256 or SHA-512, or the URL of a file of them. A URL needs one.")
@click.option(
    "--disk-format",
    type=click.Choice(["raw", "qcow2"]),
    help="Of a URL. Raw is streamed, not held in memory.",
)
@click.option(
    "--root-device",
    "hints",
    metavar="HINT=VALUE",
    multiple=True,
    help="Which disk, such as serial=X; repeatable.",
)
@click.option("--user-data", type=FILE, help="A file for cloud-init.")
@click.option("--ssh-key", "keys", type=FILE, multiple=True, help="A file of public keys; repeatable.")
@click.option(
    "--join/--no-join",
    default=None,
    help="Install the agent, and join as a host with the node's name.  [default: as last time, or not]",
)
@click.option("--converge", is_flag=True, help="Then run its highstate.")
@click.option("--enable", is_flag=True, help="Then let it take workloads.")
@click.option("--aggregate", "aggregates", multiple=True, help="Put each host in this aggregate; repeatable.")
@click.option("--rebuild", is_flag=True, help="Also write over nodes that were deployed before.")
@click.option(
    "--force", is_flag=True, help="Even if it is an empty host that is up, or has someone's instance_uuid."
)
@click.option("--dry-run", is_flag=True, help="Only check that each could be started.")
@click.option("--no-wait", is_flag=True, help="Start them, and return.")
@as_json
@with_client
def deploy(
    client: "Client", names: tuple[str, ...], dry_run: bool, no_wait: bool, as_json: bool, **given: Any
) -> None:
    """Write a system on available nodes, and follow them. It goes on if this command is stopped.

    A NODE may be a pattern, such as 'gpu-*'. If any node would be refused, none is started. The exit
    status is 1 if one fails.
    """
    from rackwright.procedures import deploys

    order = _order(**given)
    chosen = deploys.chosen(client, names)
    deploys.check(client, chosen, order)
    if dry_run:
        _report([deploys.Standing(name, "could be deployed") for name in chosen.values()], as_json)
    refused = deploys.start(client, chosen, order)
    started = {uuid: name for uuid, name in chosen.items() if name not in refused}
    ends = [deploys.Standing(name, "started") for name in started.values()]
    ends = ends if no_wait else _followed(client, started, as_json)
    _report([*ends, *(deploys.Standing(name, "refused", why) for name, why in refused.items())], as_json)


@click.command()
@click.argument("names", metavar="NODE...", nargs=-1, required=True, shell_complete=completion.NODES)
@as_json
@with_client
def follow(client: "Client", names: tuple[str, ...], as_json: bool) -> None:
    """Follow nodes that are being deployed, until each has come as far as was asked."""
    from rackwright.procedures import deploys

    _report(_followed(client, deploys.chosen(client, names), as_json), as_json)


def _followed(client: "Client", nodes: dict[str, str], as_json: bool) -> list["Standing"]:
    from rackwright.procedures import deploys

    try:
        return deploys.follow(client, nodes, (lambda text: None) if as_json else output.say)
    except KeyboardInterrupt:
        click.echo("\nThe deploys go on. To watch them again: rackwright node follow NODE...", err=True)
        raise


def _report(ends: list["Standing"], as_json: bool) -> NoReturn:
    failed = sum(bool(each.error) for each in ends)
    if as_json:
        output.print_json([{"node": each.node, "phase": each.phase, "error": each.error} for each in ends])
    else:
        for each in ends:
            output.say(f"{each.node}: {each.error or each.phase}")
        if failed:
            output.say(f"{failed} of {len(ends)} failed.")
    sys.exit(int(failed > 0))


def _order(
    hints: tuple[str, ...],
    user_data: Path | None,
    keys: tuple[Path, ...],
    join: bool | None,
    converge: bool,
    enable: bool,
    aggregates: tuple[str, ...],
    **plain: object,
) -> dict[str, Any]:
    from rackwright_common.text_files import read_text

    if (converge or enable or aggregates) and not join:
        raise click.UsageError("--converge, --enable and --aggregate go with --join.")
    if bad := [hint for hint in hints if "=" not in hint]:
        raise click.UsageError(f"--root-device: {bad[0]} is not HINT=VALUE.")
    drive: dict[str, Any] = {}
    if user_data:
        drive["user_data"] = _user_data(user_data, read_text(user_data))
    if lines := [line for path in keys for line in _public_keys(path, read_text(path))]:
        drive["meta_data"] = {"public_keys": {str(number): line for number, line in enumerate(lines)}}
    return plain | {
        "root_device": dict(hint.split("=", 1) for hint in hints) or None,
        "configdrive": drive or None,
        "join": {"converge": converge, "enable": enable, "aggregates": aggregates} if join else join,
    }


def _user_data(path: Path, text: str) -> str:
    """cloud-init would only log these faults, on a machine that nobody can then sign in to."""
    import yaml

    from rackwright_common.errors import SetupError

    if not text.strip():
        raise SetupError(f"{path} is empty.")
    if text.lstrip().startswith("#cloud-config"):
        try:
            yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            raise SetupError(
                f"{path}:{error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}."
            ) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise SetupError(
                f"{path}:{line}: YAML does not allow the character U+{error.character:04X}."
            ) from None
    elif not text.lstrip().lower().startswith(_KINDS_OF_USER_DATA):
        click.echo(
            f"Warning: {path} begins with neither #cloud-config nor #!, so cloud-init may ignore it.",
            err=True,
        )
    return text


def _public_keys(path: Path, text: str) -> list[str]:
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    if not lines or not all(" AAAA" in line for line in lines):
        raise click.UsageError(
            f"--ssh-key: {path} is not a file of OpenSSH public keys, such as id_ed25519.pub."
        )
    return lines

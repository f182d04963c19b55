"""rackwright completion, and completing the names of things."""

from collections.abc import Callable

import click

Completer = Callable[[click.Context, click.Parameter, str], list[str]]
_PATIENCE = 3


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options, and the names of hosts, nodes and servers."""
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(ctx.find_root().command, {}, "rackwright", "_RACKWRIGHT_COMPLETE").source())


def _names(service: str, path: str, key: str) -> Completer:
    def complete(ctx: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        from rackwright import client, clouds
        from rackwright_common.errors import RackwrightError
        from rackwright_common.logs import printable

        try:
            cloud = clouds.find(ctx.params.get("os_cloud"), ctx.params.get("state_dir"))
            names = {each["name"] or "" for each in client.Client(cloud, _PATIENCE).each(service, path, key)}
        except RackwrightError:  # A message would land in the middle of the user's line.
            return []
        return sorted(name for name in names if name and name.startswith(start) and printable(name) == name)

    return complete


HOSTS = _names("placement", "/hosts", "hosts")
NODES = _names("baremetal", "/v1/nodes", "nodes")
SERVERS = _names("compute", "/servers", "servers")

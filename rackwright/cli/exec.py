"""rackwright exec"""

import shlex
from typing import TYPE_CHECKING

import click

from rackwright.cli.job_options import Start, starts_a_job

if TYPE_CHECKING:
    pass


@click.command(name="exec")
@starts_a_job
@click.argument("function")
@click.argument("words", metavar="[ARGUMENT]...", nargs=-1)
@click.option("--test", is_flag=True, help="For a function that applies states: change nothing.")
def execute(start: Start, function: str, words: tuple[str, ...], test: bool) -> None:
    """Call FUNCTION on the hosts that TARGET means, which by default is a glob for their names.

    Exits with 1 unless every host succeeded.

    \b
    rackwright exec '*' test.ping
    rackwright exec -G rackwright:gpus:8 cmd.run 'nvidia-smi -L'
    """
    if "." not in function:
        line = shlex.quote(shlex.join([function, *words]))
        raise click.BadParameter(
            f"it must be MODULE.FUNCTION, such as cmd.run {line}.", param_hint="FUNCTION"
        )
    start({"function": function, "arguments": words, "test": test})

"""The options that `state apply` and `exec` share, and the job that they describe."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, job_output, output
from rackwright.cli.contexts import with_client
from rackwright.cli.parameters import Command, Duration

if TYPE_CHECKING:
    from rackwright.client import Client

Start = Callable[[dict[str, Any]], None]
_MATCHERS = {
    "list": ("-L", "names, joined by commas"),
    "pcre": ("-E", "a regular expression for names"),
    "grain": ("-G", "GRAIN:GLOB, such as rackwright:zone:east"),
    "grain_pcre": ("-P", "GRAIN:REGEX"),
    "pillar": ("-I", "KEY:GLOB in the pillar"),
    "pillar_pcre": ("-J", "KEY:REGEX in the pillar"),
    "ipcidr": ("-S", "an address or a subnet"),
    "nodegroup": ("-N", "a nodegroup"),
    "compound": ("-C", "compound, such as 'gpu-* and G@os:Debian'"),
}
_ROLLOUT = {
    "batch": click.option(
        "-b",
        "--batch",
        "--batch-size",
        metavar="N[%]",
        help="So many at a time.  [default: all; with a drain, 1]",
    ),
    "batch_wait": click.option("--batch-wait", type=Duration(), help="Pause after each host."),
    "by_zone": click.option("--by-zone", is_flag=True, help="Finish one zone before the next begins."),
    "canary": click.option(
        "--canary", type=click.IntRange(min=0), metavar="N", help="So many go first, and must all succeed."
    ),
    "max_failures": click.option(
        "--max-failures", metavar="N[%]", help="Stop the rollout at more failures than this.  [default: 0]"
    ),
    "drain": click.option("--drain", is_flag=True, help="Empty each host first, and enable it afterwards."),
    "drain_cold": click.option(
        "--drain-cold", is_flag=True, help="Drain, and restart guests elsewhere if they cannot move live."
    ),
    "drain_deadline": click.option(
        "--drain-deadline", type=Duration(), help="How long a host has to become empty.  [default: 1h]"
    ),
    "reboot": click.option(
        "--reboot", is_flag=True, help="Drain; afterwards reboot, run a highstate, and check the GPUs."
    ),
}
_OPTIONS = [
    click.argument("target", shell_complete=completion.HOSTS),
    *(
        click.option(
            letter, f"--{name.replace('_', '-')}", f"by_{name}", is_flag=True, help=f"TARGET is {what}."
        )
        for name, (letter, what) in _MATCHERS.items()
    ),
    click.option(
        "--unapproved", is_flag=True, help="Believe grains that are not approved; take hosts never enabled."
    ),
    click.option(
        "--preview", "--preview-target", is_flag=True, help="Only list the hosts that TARGET means."
    ),
    *_ROLLOUT.values(),
    click.option("--expires", type=Duration(), help="How long an absent host has to begin.  [default: 1h]"),
    click.option("--run-timeout", type=Duration(), help="Stop the run on a host after this.  [default: 1h]"),
]


def starts_a_job(command: Command) -> Command:
    """Adds the argument TARGET. Passes `start`, which takes the fields of the job that say what to call."""

    @functools.wraps(command)
    def wrapper(
        client: "Client",
        view: job_output.View,
        target: str,
        unapproved: bool,
        preview: bool,
        expires: int | None,
        run_timeout: int | None,
        **arguments: Any,
    ) -> None:
        from rackwright.procedures import state_runs

        matchers = [name for name in _MATCHERS if arguments.pop(f"by_{name}")]
        if len(matchers) > 1:
            raise click.UsageError("Give one kind of target. To combine several, use -C.")
        aim = {"target": target, "matcher": [*matchers, "glob"][0], "unapproved": unapproved}
        rollout = {name: value for name in _ROLLOUT if (value := arguments.pop(name))}
        terms = {"rollout": rollout or None, "timeout": run_timeout, "expires_in": expires}

        def start(call: dict[str, Any]) -> None:
            if preview:
                _preview(client, aim, view)
            else:
                job_output.started(client, state_runs.start(client, "/v1/jobs", aim | terms | call), view)

        command(start=start, **arguments)

    made = job_output.with_view(job_output.may_detach(with_client(wrapper)))
    for option in reversed(_OPTIONS):
        made = option(made)
    return made


def _preview(client: "Client", aim: dict[str, Any], view: job_output.View) -> None:
    matched = client.call("state", "POST", "/v1/matches", aim)
    if view.as_json:
        output.print_json(matched)
        return
    job_output.say_skipped(matched["skipped"])
    for name in matched["hosts"]:
        output.say(name)

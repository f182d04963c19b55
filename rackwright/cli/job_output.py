"""Showing a job: live progress on standard error, then its results with equal ones folded together."""

import functools
import sys
import textwrap
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rackwright.cli import output
from rackwright.cli.parameters import Command, Duration, as_json
from rackwright_common.errors import some

if TYPE_CHECKING:
    from rackwright.client import Client
    from rackwright.procedures.state_runs import Job

_NAMES_SHOWN = 8
_QUIET_SECONDS = 2.0  # Off a terminal, between two lines of progress.


class View(NamedTuple):
    as_json: bool
    verbose: bool
    timeout: int | None
    detach: bool


may_detach = click.option("--async", "detach", is_flag=True, help="Print the job's id, and do not wait.")
_timeout = click.option("-t", "--timeout", type=Duration(), help="Stop waiting after this. The job goes on.")


def with_view(command: Command, *, waits: bool = True) -> Command:
    """Passes `view`."""

    @click.option("-v", "--verbose", is_flag=True, help="Show every host and state, with nothing folded.")
    @as_json
    @click.option("--out", "--output", type=click.Choice(["json"]), hidden=True)  # As Salt spells it.
    @functools.wraps(command)
    def wrapper(
        as_json: bool,
        out: str | None,
        verbose: bool,
        timeout: int | None = None,
        detach: bool = False,
        **arguments: Any,
    ) -> None:
        command(view=View(as_json or bool(out), verbose, timeout, detach), **arguments)

    return _timeout(wrapper) if waits else wrapper


def started(client: "Client", job: "Job", view: View) -> None:
    output.say(f"Job {job['uuid']} has {len(job['hosts'])} host(s).", err=True)
    say_skipped(job["skipped"])
    if job["warning"]:
        output.say(f"Warning: {job['warning']}", err=True)
    if not view.detach:
        follow(client, {**job, "hosts": []}, view)
    elif view.as_json:
        output.print_json(job)
    else:
        click.echo(job["uuid"])
    if job["undecided"]:
        output.say(
            f"It was not run on {some(job['undecided'], _NAMES_SHOWN)}, which the target may mean too.",
            err=True,
        )
        sys.exit(1)


def say_skipped(skipped: Mapping[str, str]) -> None:
    reasons = defaultdict[str, list[str]](list)
    for name, why in skipped.items():
        reasons[why].append(name)
    for why, names in reasons.items():
        output.say(f"Skipped {some(names, _NAMES_SHOWN)}: {why.rstrip('.')}.", err=True)


def follow(client: "Client", job: "Job", view: View, *, waits_for_absent: bool = False) -> None:
    from rackwright.procedures import state_runs

    try:
        _show_progress(state_runs.progress(client, job, view.timeout, waits_for_absent=waits_for_absent))
    except KeyboardInterrupt:
        short = job["uuid"][:8]
        output.say(f"The job goes on. Use 'rackwright job follow {short}' or 'job cancel {short}'.", err=True)
        sys.exit(130)
    show(client, state_runs.look(client, job), view)


def show(client: "Client", job: "Job", view: View) -> None:
    """Exits with 1 unless every host has succeeded."""
    folds = _folded(job["hosts"], apart=view.verbose)
    everything = view.as_json or view.verbose
    full = _results(
        client, job, None if everything else {fold[0]["name"] for fold in folds if _has_more(fold[0])}
    )
    if view.as_json:
        hosts = {host["name"]: full.get(host["name"], host) for host in job["hosts"]}
        output.print_json({**job, "hosts": hosts})
    else:
        for fold in folds:
            _print_fold(
                job, [host["name"] for host in fold], full.get(fold[0]["name"], fold[0]), view.verbose
            )
        _print_summary(job)
    if any(host["status"] != "succeeded" for host in job["hosts"]):
        sys.exit(1)


def tally(job: "Job") -> str:
    return ", ".join(f"{count} {status}" for status, count in sorted(job["counts"].items()))


def _show_progress(looks: Iterator["Job"]) -> None:
    import shutil

    from rackwright_common.logs import printable

    is_live, said, said_at = sys.stderr.isatty(), "", time.monotonic()
    try:
        for job in looks:
            at_work = (
                f"{host['name']} {host['status']}{f': {note}' if (note := host['note']) else ''}"
                for host in job["hosts"][:_NAMES_SHOWN]
            )
            if (line := printable(" | ".join([tally(job), *at_work]))) == said:
                continue
            if is_live:
                click.echo(
                    f"\r\033[K{(said := line)[: shutil.get_terminal_size().columns - 1]}", nl=False, err=True
                )
            elif time.monotonic() - said_at > _QUIET_SECONDS:
                click.echo(said := line, err=True)
                said_at = time.monotonic()
    finally:
        if is_live:
            click.echo("\r\033[K", nl=False, err=True)


def _results(client: "Client", job: "Job", names: set[str] | None) -> dict[str, Any]:
    """A reader may see how each host ended, but not its output."""
    from rackwright.procedures import state_runs
    from rackwright_common.remote import RemoteError

    try:
        return state_runs.results(client, job, names)
    except RemoteError as error:
        if error.status != 403:
            raise
        output.say(f"Output is not shown. {error.message}", err=True)
        return {}


def _has_more(host: Mapping[str, Any]) -> bool:
    return bool(host["changed"] or host["failed"] or (host["fold"] and not host["total"]))


def _folded(hosts: Iterable[Mapping[str, Any]], *, apart: bool) -> list[list[Mapping[str, Any]]]:
    """What needs a look comes last, next to the prompt."""
    folds = defaultdict[object, list[Mapping[str, Any]]](list)
    for host in hosts:
        is_away = not host["up"] and not host["finished_at"]
        alike = is_away, *(host[key] for key in ("status", "fold", "error", "note"))
        is_unique = apart or (host["total"] and not host["fold"])  # Stored before there were folds.
        folds[host["name"] if is_unique else alike].append(host)
    return sorted(folds.values(), key=lambda fold: (fold[0]["status"] != "succeeded", -len(fold)))


def _print_fold(job: "Job", names: Sequence[str], result: Mapping[str, Any], verbose: bool) -> None:
    is_fine = result["status"] == "succeeded"
    listed = some(names, _NAMES_SHOWN) if is_fine or len(names) > 200 else ", ".join(names)
    headline = f"{listed}: {result['status']}"
    if result["total"]:
        states = f"{result['total']} state{'s' * (result['total'] != 1)}"
        headline += f" ({states}, {result['changed']} {_changed(job)}, {result['failed']} failed)"
    elif result.get("retcode") and not result["error"]:
        headline += f" (exit status {result['retcode']})"
    click.secho(headline, fg="green" if is_fine else "red", bold=True)
    for details in _details(result, verbose):
        click.echo(textwrap.indent(details.rstrip(), "  "))


def _details(result: Mapping[str, Any], verbose: bool) -> Iterator[str]:
    from state_engine.report import format_results, format_value, harmless

    if result.get("states") and (verbose or result["changed"] or result["failed"]):
        yield format_results(result["states"], changes_only=not verbose)
    elif result.get("returned") not in (None, ""):
        yield format_value(result["returned"])
    yield from (harmless(text) for text in (result["error"], result["note"]) if text)
    if not result["up"] and not result["finished_at"]:
        has_begun = result["status"] not in ("waiting", "pending")
        yield f"The host is down. It {'reports when' if has_begun else 'runs the job if'} it is back in time."
    elif result["status"] == "pending":
        yield "The host has not begun. It still may, until the job expires."


def _print_summary(job: "Job") -> None:
    hosts, short = job["hosts"], job["uuid"][:8]
    line = f"{job['counts'].get('succeeded', 0)} of {len(hosts)} host(s) succeeded"
    if any(host["total"] for host in hosts):
        line += f"; {sum(host['changed'] for host in hosts)} state(s) {_changed(job)}"
    output.say(f"{line}. {job['stopped'] or ''}".rstrip())
    if not job["finished"]:
        output.say(f"The job goes on: rackwright job follow {short}", err=True)
    elif job["counts"].keys() - {"succeeded"}:
        output.say(f"To run it again where it has not succeeded: rackwright job retry {short}", err=True)


def _changed(job: "Job") -> str:
    return "would change" if job["test"] else "changed"

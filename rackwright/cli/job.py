"""rackwright job"""

import functools
import itertools
import shlex
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import completion, job_output, output
from rackwright.cli.contexts import with_client
from rackwright.cli.job_output import View
from rackwright.cli.parameters import as_csv, as_json

if TYPE_CHECKING:
    from rackwright.client import Client

_job = click.argument("ident", metavar="JOB")


@click.group()
def job() -> None:
    """List, follow, cancel and retry jobs. JOB is an id, or its first few characters."""


@job.command(name="list")
@click.option("--host", shell_complete=completion.HOSTS, help="Only the jobs of this host.")
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, show_default=True, help="How many of the latest."
)
@as_csv
@as_json
@with_client
def list_jobs(client: "Client", host: str | None, limit: int, as_json: bool) -> None:
    """Show the latest jobs, and how they stand."""
    newest = client.each("state", "/v1/jobs", "jobs", host=host, limit=min(limit, 200))
    jobs = list(itertools.islice(newest, limit))[::-1]
    if as_json:
        output.print_json(jobs)
        return
    rows = (
        (
            each["uuid"][:8],
            output.moment(each["created_at"]),
            each["user_name"] if each["purpose"] == "request" else f"({each['purpose']})",
            output.shortened(each["target"], 30),
            output.shortened(shlex.join([each["function"], *each["arguments"]]), 50),
            job_output.tally(each),
        )
        for each in jobs
    )
    output.print_table(
        ("Job", "Time (UTC)", "By", "Target", "Call", "Hosts"), rows, empty="No job has run yet."
    )


@job.command()
@_job
@functools.partial(job_output.with_view, waits=False)
@with_client
def show(client: "Client", ident: str, view: View) -> None:
    """Show a job's results so far. Exits with 1 unless every host has succeeded."""
    job_output.show(client, client.call("state", "GET", _path(ident)), view)


@job.command()
@_job
@job_output.with_view
@with_client
def follow(client: "Client", ident: str, view: View) -> None:
    """Wait for a job to end, also on hosts that are down, and show its results."""
    job_output.follow(
        client, client.call("state", "GET", _path(ident), hosts="none"), view, waits_for_absent=True
    )


@job.command()
@_job
@as_json
@with_client
def cancel(client: "Client", ident: str, as_json: bool) -> None:
    """Let no more hosts begin a job, and stop it on those that have."""
    cancelled: dict[str, Any] = client.call("state", "POST", f"{_path(ident)}/cancel")
    if as_json:
        output.print_json(cancelled)
        return
    stopping = "" if cancelled["finished"] else " Those that have begun are told to stop."
    click.echo(f"Cancelled {cancelled['uuid'][:8]}: {job_output.tally(cancelled)}.{stopping}")


@job.command()
@_job
@job_output.with_view
@job_output.may_detach
@with_client
def retry(client: "Client", ident: str, view: View) -> None:
    """Run a job again where it ended without success, with the trees as they are now."""
    from rackwright.procedures import state_runs

    job_output.started(client, state_runs.start(client, f"{_path(ident)}/retry", {}), view)


def _path(ident: str) -> str:
    from rackwright.client import segment

    return f"/v1/jobs/{segment(ident)}"

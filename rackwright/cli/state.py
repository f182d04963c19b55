"""rackwright state"""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from rackwright.cli import output, state_trees
from rackwright.cli.contexts import as_json, with_client

if TYPE_CHECKING:
    from rackwright.client import Client

_verbose = click.option("-v", "--verbose", is_flag=True, help="Also show the states that changed nothing.")
_timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Stop waiting after this long. The job goes on.",
)


@click.group()
def state() -> None:
    """Configure hosts from the SLS tree."""


state.add_command(state_trees.lint)
state.add_command(state_trees.graph)


@state.command()
@click.argument("target")
@click.argument("sls", required=False, default="")
@click.option("--test", is_flag=True, help="Show what would change, and change nothing.")
@_timeout
@_verbose
@as_json
@with_client
def apply(
    client: "Client", target: str, sls: str, test: bool, timeout: float | None, verbose: bool, as_json: bool
) -> None:
    """Apply top.sls, or the comma-separated SLS, on the hosts whose names match the glob TARGET.

    Exits with 1 unless every host succeeded. Example: rackwright state apply '*'
    """
    if "=" in sls:
        raise click.BadParameter(
            f"{sls!r} is not a list of SLS names. For a dry run, use --test.", param_hint="SLS"
        )
    names = [name.strip() for name in sls.split(",") if name.strip()]
    job = client.call("state", "POST", "/v1/jobs", {"target": target, "sls": names, "test": test})
    click.echo(f"Job {job['uuid']} has {len(job['hosts'])} host(s).", err=True)
    if job["skipped"]:
        click.echo(f"Skipped, as they are not enabled: {', '.join(job['skipped'])}.", err=True)
    _report(client, job, timeout, verbose, as_json)


@state.command()
@click.argument("job_uuid", metavar="JOB")
@_timeout
@_verbose
@as_json
@with_client
def show(client: "Client", job_uuid: str, timeout: float | None, verbose: bool, as_json: bool) -> None:
    """Show a job's results, waiting for those that are still to come."""
    from rackwright.client import segment

    _report(client, client.call("state", "GET", f"/v1/jobs/{segment(job_uuid)}"), timeout, verbose, as_json)


@state.command(name="list")
@click.option(
    "--limit", type=click.IntRange(1, 200), default=20, show_default=True, help="How many of the latest."
)
@as_json
@with_client
def list_jobs(client: "Client", limit: int, as_json: bool) -> None:
    """Show the latest jobs, and how they ended."""
    latest = client.call("state", "GET", "/v1/jobs", limit=limit)["jobs"]
    jobs = [client.call("state", "GET", f"/v1/jobs/{job['uuid']}") for job in reversed(latest)]
    if as_json:
        output.print_json(jobs)
        return
    rows = (
        (
            job["uuid"],
            job["created_at"][:19].replace("T", " "),
            job["target"],
            (",".join(job["sls"]) or "top.sls") + (" (test)" if job["test"] else ""),
            ", ".join(f"{n} {status}" for status, n in Counter(h["status"] for h in job["hosts"]).items()),
        )
        for job in jobs
    )
    output.print_table(("Job", "Time (UTC)", "Target", "SLS", "Hosts"), rows, empty="No job has run yet.")


def _report(
    client: "Client", job: Mapping[str, Any], timeout: float | None, verbose: bool, as_json: bool
) -> None:
    from rackwright import state_runs

    results = {}
    for result in state_runs.follow(client, job, timeout):
        results[result["name"]] = result
        if not as_json:
            _print_host(result, job, verbose)
    succeeded = sum(result["status"] == "succeeded" for result in results.values())
    if as_json:
        output.print_json({"job": job["uuid"], "hosts": results})
    else:
        changed = sum(result["changed"] for result in results.values())
        click.echo(f"{succeeded} of {len(results)} host(s) succeeded; {changed} state(s) {_changed(job)}.")
    if succeeded < len(results):
        sys.exit(1)


def _print_host(result: Mapping[str, Any], job: Mapping[str, Any], verbose: bool) -> None:
    import textwrap

    from rackwright_common.logs import printable
    from state_engine.report import format_results

    headline, details = f"{result['name']}: {result['status']}", ""
    if result["states"]:
        headline += (
            f" ({result['total']} states, {result['changed']} {_changed(job)}, {result['failed']} failed)"
        )
        if verbose or result["changed"] or result["failed"]:
            details = format_results(result["states"], changes_only=not verbose)
    elif result["error"]:
        details = "\n".join(map(printable, result["error"].splitlines()))
    elif result["status"] != "succeeded":
        away = "" if result["up"] else "The host is down, and runs the job if it is back in time. "
        details = f"{away}Look again with: rackwright state show {job['uuid']}"
    click.secho(headline, fg="green" if result["status"] == "succeeded" else "red", bold=True)
    if details:
        click.echo(textwrap.indent(details.rstrip(), "  "))


def _changed(job: Mapping[str, Any]) -> str:
    return "would change" if job["test"] else "changed"

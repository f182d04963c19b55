"""Starting, following, cancelling and retrying jobs."""

import json
from collections.abc import Collection
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.auth import noauth
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, Paged, UuidText
from rackwright_common.http.routes import Routes
from state_api import drift, jobs, parts, stopping, targeting
from state_api.host.protocol import applies_states
from state_api.invocations import Invocation
from state_api.rollout_terms import Terms

CREATE = Rule("state:jobs:create", ADMIN, "Apply states from the tree, and cancel and retry such jobs.")
EXEC = Rule(
    "state:jobs:exec", ADMIN, "Also call any function on hosts, which runs commands as the agent's user."
)
READ = Rule("state:jobs:get", SITE_READER, "See jobs, and how each ended on each host.")
READ_RESULT = Rule("state:jobs:get_result", ADMIN, "See full results, with diffs and command output.")
routes = Routes()
_RESULTS_AT_ONCE = 100
_LISTED: dict[str, Collection[str] | None] = {"all": None, "active": parts.ACTIVE, "none": ()}
_Seconds = Annotated[int, Field(ge=1, le=30 * 86400)]


class Aim(Input):
    target: str = Field(min_length=1, max_length=200_000)
    matcher: Literal[
        "glob",
        "pcre",
        "list",
        "grain",
        "grain_pcre",
        "pillar",
        "pillar_pcre",
        "ipcidr",
        "nodegroup",
        "compound",
    ] = "glob"
    unapproved: bool = False  # Believe what hosts now claim, and take those that were never enabled.

    @property
    def as_target(self) -> targeting.Target:
        return targeting.Target(self.target, self.matcher, self.unapproved)


class Retry(Input):
    uuid: UuidText | None = None  # For the new job. With it, a request whose reply was lost can be repeated.


class NewJob(Aim, Retry):
    function: str = Field(default="state.apply", pattern=r"^\w+\.\w+$", max_length=255)
    arguments: list[str] = Field(default=[], max_length=1000)  # As on Salt's command line.
    sls: list[Annotated[str, Field(pattern=r"^\w[\w./*-]*$", max_length=255)]] = Field(
        default=[], max_length=100
    )
    test: bool = False
    rollout: Terms | None = None
    timeout: _Seconds | None = None
    expires_in: _Seconds | None = None


class JobsQuery(Paged):
    host: Label | None = None


class JobQuery(Input):
    hosts: Literal["all", "active", "none"] = "all"


class Job(Output):
    uuid: str
    target: str
    matcher: str
    function: str
    arguments: list[str]  # With secrets masked.
    sls: list[str]
    test: bool
    purpose: jobs.Purpose
    rollout: Terms | None
    timeout: int
    tree_digest: str
    user_name: str | None
    created_at: Instant
    stopped: str | None  # Why no more hosts begin.
    counts: dict[parts.Status, int]
    away: int  # Hosts that have not finished and are down.
    finished: bool


class HostSummary(Output):
    name: str
    up: bool
    status: parts.Status
    total: int
    changed: int
    failed: int
    fold: str | None  # Equal for results that read the same.
    finished_at: Instant | None
    note: str | None = None  # This and the next are only for those who may see results.
    error: str | None = None


class JobProgress(Job):
    hosts: list[HostSummary]
    rollout_to_apply: Terms | None  # For a test: the terms with which to apply what it found.


class Matched(Output):
    hosts: list[str]
    skipped: dict[str, str]  # Why, by name.


class StartedJob(JobProgress):
    skipped: dict[str, str] = Field(default={})
    undecided: list[str] = Field(default=[])  # The skipped hosts that the target may well have meant.
    warning: str | None = None


class JobList(Output):
    jobs: list[Job]
    next: str | None


class HostResult(HostSummary):
    states: dict[str, dict[str, Any]] | None  # As salt-call prints them.
    returned: Any  # From any other function.
    retcode: int | None


class ResultList(Output):
    results: list[HostResult]
    next: str | None


@routes.post("/v1/matches", CREATE)
def preview_target(call: Call, body: Aim) -> Matched:
    noauth.refuse_if_on(call.conf, "State jobs")
    selection = targeting.select(
        call.runtime, body.as_target, jobs.snapshot_for(call.runtime, "match.compound")[0]
    )
    return Matched(hosts=[host.name for host in selection.hosts], skipped=selection.skipped)


@routes.post("/v1/jobs", CREATE, status=201, also=(EXEC, READ_RESULT))
def create_job(call: Call, body: NewJob) -> StartedJob:
    if (body.sls or body.test) and not applies_states(body.function):
        field = "sls" if body.sls else "test"
        raise Invalid(f"{field}: {body.function} applies no states, and would ignore this.")
    words = [*[",".join(body.sls)] * bool(body.sls), *body.arguments, *["test=True"] * body.test]
    order = jobs.Order(body.as_target, Invocation(body.function, words), body.rollout, uuid=body.uuid)
    return _create(call, order._replace(timeout=body.timeout, expiry=body.expires_in))


@routes.post("/v1/jobs/<ident>/retry", CREATE, status=201, also=(EXEC, READ_RESULT))
def retry_job(call: Call, ident: str, body: Retry) -> StartedJob:
    """A new job, with the trees as they are now, on the hosts where this one has ended without success."""
    with call.db.read() as conn:
        order = jobs.order_to_retry(conn, call.runtime, jobs.named(conn, ident))
    return _create(call, order._replace(uuid=body.uuid))


@routes.post("/v1/jobs/<ident>/cancel", CREATE, also=(EXEC, READ_RESULT))
def cancel_job(call: Call, ident: str) -> JobProgress:
    with call.db.write() as conn:
        if jobs.runs_commands((job := jobs.named(conn, ident)).function):
            call.require(EXEC)
        stopping.cancel(conn, job.uuid)
    with call.db.read() as conn:
        return JobProgress(**_progress(call, conn, jobs.get(conn, job.uuid)))


@routes.get("/v1/jobs", READ)
def list_jobs(call: Call, query: JobsQuery) -> JobList:
    with call.db.snapshot() as conn:
        page = jobs.page(conn, call.window(query), query.host)
        tallies = parts.tallies(conn, [job.uuid for job in page.rows])
    return JobList(
        jobs=[Job(**_fields(job, tallies[job.uuid])) for job in page.rows], next=call.next_url(page)
    )


@routes.get("/v1/jobs/<ident>", READ, also=(READ_RESULT,))
def show_job(call: Call, ident: str, query: JobQuery) -> JobProgress:
    with call.db.snapshot() as conn:
        return JobProgress(**_progress(call, conn, jobs.named(conn, ident), _LISTED[query.hosts]))


@routes.get("/v1/jobs/<ident>/hosts", READ_RESULT)
def list_results(call: Call, ident: str, query: Paged) -> ResultList:
    with call.db.snapshot() as conn:
        window = pages.Window(min(query.limit or _RESULTS_AT_ONCE, _RESULTS_AT_ONCE), query.marker)
        page = parts.in_full(conn, jobs.named(conn, ident).uuid, window)
    return ResultList(results=[_result(call, row) for row in page.rows], next=call.next_url(page))


@routes.get("/v1/jobs/<ident>/hosts/<host>", READ_RESULT)
def show_result(call: Call, ident: str, host: str) -> HostResult:
    with call.db.snapshot() as conn:
        job = jobs.named(conn, ident)
        found = parts.in_full(conn, job.uuid, pages.Window(1), parts.host_uuid(conn, host, job.uuid))
    if not found.rows:
        raise NotFound(f"{host} has no part in the job {ident}.")
    return _result(call, found.rows[0])


def _create(call: Call, order: jobs.Order) -> StartedJob:
    noauth.refuse_if_on(call.conf, "State jobs")
    if jobs.runs_commands(order.call.function):
        call.require(EXEC)
    order.call.split()  # Refuses bad arguments before any tree is fetched.
    with call.db.read() as conn:
        if order.uuid and (job := jobs.find(conn, order.uuid)):
            return StartedJob(**_progress(call, conn, job))
    snapshot, warning = jobs.snapshot_for(call.runtime, order.call.function)
    selection = targeting.select(call.runtime, order.target, snapshot)
    with call.db.write() as conn:
        job = jobs.create(conn, call.runtime, order, snapshot, selection.hosts)
    with call.db.read() as conn:
        return StartedJob(
            **_progress(call, conn, job),
            skipped=selection.skipped,
            undecided=selection.undecided,
            warning=warning,
        )


def _fields(job: Row, tally: parts.Tally) -> dict[str, Any]:
    return job._asdict() | tally._asdict() | {"finished": tally.is_finished}


def _progress(
    call: Call, conn: sa.Connection, job: Row, listed: Collection[str] | None = None
) -> dict[str, Any]:
    # The counts come first: once they say that it has finished, no host changes.
    fields = _fields(job, parts.tally(conn, job.uuid))
    fields["rollout_to_apply"] = drift.rollout_to_apply(job) if job.test else None
    hidden = {} if call.allows(READ_RESULT) else {"note": None, "error": None}
    rows = parts.of_job(conn, job.uuid, listed) if listed != () else ()
    return fields | {"hosts": [row._asdict() | hidden | {"status": parts.shown_status(row)} for row in rows]}


def _result(call: Call, row: Row) -> HostResult:
    returned = json.loads(call.runtime.vault.open(row.sealed_returned)) if row.sealed_returned else None
    return HostResult.model_validate(
        row._asdict() | {"status": parts.shown_status(row), "returned": returned}
    )

"""Starting jobs and reading their results."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from rackwright_common.auth import noauth
from rackwright_common.auth.rules import ADMIN, SITE_READER, Rule
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Output, Paged
from rackwright_common.http.routes import Routes
from scheduler import hosts
from state_api import jobs, trees

CREATE = Rule("state:jobs:create", ADMIN, "Apply states, which runs commands on hosts as the agent's user.")
READ = Rule("state:jobs:get", SITE_READER, "See jobs, and how each ended on each host.")
READ_RESULT = Rule("state:jobs:get_result", ADMIN, "See a host's full result, with diffs and command output.")
routes = Routes()


class NewJob(Input):
    target: Label  # A glob over host names.
    sls: list[Annotated[str, Field(pattern=r"^\w[\w./*-]*$", max_length=255)]] = Field(
        default=[], max_length=100
    )
    test: bool = False


class Job(Output):
    uuid: str
    target: str
    sls: list[str]
    test: bool
    tree_digest: str
    user_name: str | None
    created_at: Instant


class HostSummary(Output):
    name: str
    up: bool
    status: jobs.Status
    total: int
    changed: int
    failed: int
    finished_at: Instant | None


class JobProgress(Job):
    finished: bool
    hosts: list[HostSummary]


class StartedJob(JobProgress):
    skipped: list[str]  # Hosts that the glob matches but that are not enabled.


class JobList(Output):
    jobs: list[Job]
    next: str | None


class HostResult(Output):
    status: jobs.Status
    error: str | None
    states: dict[str, dict[str, Any]] | None  # As salt-call prints them.


@routes.post("/v1/jobs", CREATE, status=201)
def create_job(call: Call, body: NewJob) -> StartedJob:
    noauth.refuse_if_on(call.conf, "State jobs")
    tree = trees.read(trees.configured_roots(call.conf))
    with call.db.write() as conn:  # Apart from the job, so that a large tree does not hold the ledger's lock.
        digest = trees.store(conn, tree)
    with call.db.write() as conn:
        job, skipped = jobs.create(conn, call.conf, body.target, body.sls, body.test, digest)
        return StartedJob(**dict(_progress(conn, job)), skipped=skipped)


@routes.get("/v1/jobs", READ)
def list_jobs(call: Call, query: Paged) -> JobList:
    with call.db.read() as conn:
        page = jobs.page(conn, call.window(query))
    return JobList(jobs=[Job(**job._asdict()) for job in page.rows], next=call.next_url(page))


@routes.get("/v1/jobs/<job_uuid>", READ)
def show_job(call: Call, job_uuid: str) -> JobProgress:
    with call.db.read() as conn:
        return _progress(conn, jobs.get(conn, job_uuid))


@routes.get("/v1/jobs/<job_uuid>/hosts/<host>", READ_RESULT)
def show_result(call: Call, job_uuid: str, host: str) -> HostResult:
    with call.db.read() as conn:
        return HostResult(**jobs.result(conn, job_uuid, hosts.get(conn, host).uuid)._asdict())


def _progress(conn: sa.Connection, job: Row) -> JobProgress:
    parts = [HostSummary(**row._asdict()) for row in jobs.summaries(conn, job.uuid)]
    return JobProgress(
        **job._asdict(), hosts=parts, finished=all(part.status not in jobs.UNFINISHED for part in parts)
    )

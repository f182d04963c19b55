"""What a host's agent calls: its jobs, the tree, and the results."""

import base64
from typing import Any

from pydantic import Field

from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import LenientInput, Output
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes
from state_api import jobs, trees

AGENT = Rule("state:agent", HOST, "Fetch a host's own jobs and the tree, and report its results.")
routes = Routes()


class OpenJob(Output):
    uuid: str
    sls: list[str]
    test: bool
    tree_digest: str
    status: jobs.Status
    timeout: int


class OpenJobs(Output):
    jobs: list[OpenJob]


class TreeManifest(Output):
    environments: dict[str, dict[str, str]]


class FileContent(Output):
    base64: str


class ReportedResult(LenientInput):
    states: dict[str, dict[str, Any]] = Field(default={})
    error: str | None = None
    interrupted: bool = False


@routes.get("/v1/agent/jobs", AGENT)
def list_open_jobs(call: Call) -> OpenJobs:
    with call.db.read() as conn:
        rows = jobs.open_for(conn, call.host_uuid)
    return OpenJobs(jobs=[OpenJob(**row._asdict(), timeout=call.conf.state.job_timeout) for row in rows])


@routes.post("/v1/agent/jobs/<job_uuid>/start", AGENT, status=204)
def start_job(call: Call, job_uuid: str) -> None:
    with call.db.write() as conn:
        jobs.start(conn, call.conf, job_uuid, call.host_uuid)


@routes.put("/v1/agent/jobs/<job_uuid>/result", AGENT, status=204, body_limit=LARGE_BODY_LIMIT)
def report_result(call: Call, job_uuid: str, body: ReportedResult) -> None:
    with call.db.write() as conn:
        jobs.finish(conn, job_uuid, call.host_uuid, body.states, body.error, body.interrupted)


@routes.get("/v1/agent/trees/<digest>", AGENT)
def show_tree(call: Call, digest: str) -> TreeManifest:
    with call.db.read() as conn:
        return TreeManifest(environments=trees.manifest(conn, digest))


@routes.get("/v1/agent/files/<digest>", AGENT)
def show_file(call: Call, digest: str) -> FileContent:
    with call.db.read() as conn:
        return FileContent(base64=base64.b64encode(trees.content(conn, digest)).decode())

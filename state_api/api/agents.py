"""What a host's agent calls. No route names a host: each serves the one whose credential it is given."""

import base64
from typing import Annotated, Any

from pydantic import Field

from inventory_api import nodes, reports
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.db import clock
from rackwright_common.errors import Conflict
from rackwright_common.http.call import Call
from rackwright_common.http.models import Label, LenientInput, Output, ShortText
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes
from scheduler import hosts
from state_api import facts, mine, parts, results, standing, targeting
from state_api.host.protocol import FILES_AT_ONCE, Step
from state_api.invocations import Invocation
from state_api.sandbox.pool import Sandbox
from state_api.sources import snapshots

AGENT = Rule("state:agent", HOST, "Fetch a host's own jobs, facts and pillar and the tree, and report back.")
routes = Routes()
_TargetText = Annotated[str, Field(max_length=4096)]


class OpenJob(Output):
    uuid: str
    function: str
    tree_digest: str
    status: parts.Status
    step: Step
    cancelled: bool


class OpenJobs(Output):
    jobs: list[OpenJob]


class Start(LenientInput):
    step: Step = Step.CALL


class Instructions(Output):
    function: str
    words: list[str]
    options: dict[str, Any]
    timeout: int


class TreeManifest(Output):
    environments: dict[str, dict[str, str]]


class WantedFiles(LenientInput):
    digests: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = Field(
        min_length=1, max_length=FILES_AT_ONCE
    )


class Files(Output):
    files: dict[str, str]  # In base64. If they are large, only the first few.


class Pinning(Output):
    pinned: bool
    is_inspecting: bool  # A report of its hardware has yet to be processed.
    tree_with_grains: str | None


class Grains(LenientInput):
    grains: dict[str, Any]


class OwnFacts(Output):
    facts: dict[str, Any]


class Pillar(Output):
    rendered: str  # See host.exact_json.


class MineQuery(LenientInput):
    function: Label
    target: _TargetText
    matcher: ShortText = "glob"


class MineValues(Output):
    values: dict[str, str]


class MineEntry(LenientInput):
    value: str = Field(max_length=64 * 1024)
    allow_tgt: _TargetText | None = None
    allow_tgt_type: ShortText = "glob"


class MineChanges(LenientInput):
    entries: dict[Label, MineEntry | None] = Field(max_length=mine.MOST_FUNCTIONS)
    clear: bool = False


@routes.get("/v1/agent/jobs", AGENT)
def list_open_jobs(call: Call) -> OpenJobs:
    with call.db.read() as conn:
        rows = parts.open_for(conn, call.host_uuid, clock.now(conn))
    return OpenJobs(jobs=[OpenJob(**row._asdict()) for row in rows])


@routes.post("/v1/agent/jobs/<job_uuid>/start", AGENT)
def start_job(call: Call, job_uuid: str, body: Start) -> Instructions:
    with call.db.write() as conn:
        job = results.start(conn, call.runtime, job_uuid, call.host_uuid, body.step)
    if job is None:
        raise Conflict(f"It is too late to start the job {job_uuid}.", code="too_late")
    function, words = Invocation.of(call.runtime.vault, job, body.step)
    return Instructions(function=function, words=list(words), options=job.options or {}, timeout=job.timeout)


@routes.put("/v1/agent/jobs/<job_uuid>/result", AGENT, status=204, body_limit=LARGE_BODY_LIMIT)
def report_result(call: Call, job_uuid: str, body: results.Report) -> None:
    with call.db.write() as conn:
        results.take(conn, call.runtime, job_uuid, call.host_uuid, body)


@routes.post("/v1/agent/jobs/<job_uuid>/pillar", AGENT, slow=True)
def render_pillar(call: Call, job_uuid: str) -> Pillar:
    with call.db.read() as conn:
        job, part = results.running(conn, job_uuid, call.host_uuid)
        host, grains = hosts.get(conn, call.host_uuid), {}
        if job.pillar_digest:
            known = facts.of_host(conn, call.conf, host)
            grains = dict(targeting.member(host, known, standing.find(conn, host.uuid)).approved)
    terms = Invocation.of(call.runtime.vault, job, part.step).pillar_terms
    try:
        return Pillar(rendered=call.runtime.part(Sandbox).pillar(job.pillar_digest, grains, terms))
    except Conflict as failure:
        with call.db.write() as conn:
            results.note_pillar_error(conn, part, failure.message)
        raise Conflict("The pillar does not render. The job's result on the server says why.") from None


@routes.post("/v1/agent/jobs/<job_uuid>/mine", AGENT, slow=True)
def read_mine(call: Call, job_uuid: str, body: MineQuery) -> MineValues:
    with call.db.read() as conn:
        job, _ = results.running(conn, job_uuid, call.host_uuid)
    return MineValues(
        values=mine.read(call.runtime, job, call.host_uuid, body.function, body.target, body.matcher)
    )


@routes.put("/v1/agent/mine", AGENT, status=204)
def write_mine(call: Call, body: MineChanges) -> None:
    entries = {
        name: (each.value, None if each.allow_tgt is None else [each.allow_tgt, each.allow_tgt_type])
        if each
        else None
        for name, each in body.entries.items()
    }
    with call.db.write() as conn:
        mine.write(conn, call.runtime, call.host_uuid, entries, clear=body.clear)


@routes.get("/v1/agent/facts", AGENT)
def show_own_facts(call: Call) -> OwnFacts:
    with call.db.read() as conn:
        known = facts.of_host(conn, call.conf, hosts.get(conn, call.host_uuid))
    return OwnFacts(facts=known.with_claims(known.reported))


@routes.get("/v1/agent/grains", AGENT)
def ask_whether_pinned(call: Call) -> Pinning:
    with call.db.read() as conn:
        if (history := standing.history(conn, call.host_uuid)) and history.is_pinned:
            return Pinning(pinned=True, is_inspecting=False, tree_with_grains=None)
        node = nodes.of_host(conn, call.host_uuid)
        is_inspecting = any(not head.processed for head in reports.heads(conn, node.uuid)) if node else False
        return Pinning(
            pinned=False,
            is_inspecting=is_inspecting,
            tree_with_grains=snapshots.latest_with(conn, "_grains/"),
        )


@routes.put("/v1/agent/grains", AGENT, status=204)
def report_grains(call: Call, body: Grains) -> None:
    with call.db.write() as conn:
        standing.take_grains(conn, call.conf, call.host_uuid, body.grains)


@routes.get("/v1/agent/trees/<digest>", AGENT)
def show_tree(call: Call, digest: str) -> TreeManifest:
    with call.db.read() as conn:
        return TreeManifest(environments=snapshots.manifest(conn, digest))


@routes.post("/v1/agent/files", AGENT)
def fetch_files(call: Call, body: WantedFiles) -> Files:
    with call.db.read() as conn:
        found = snapshots.contents(conn, body.digests)
    return Files(files={digest: base64.b64encode(content).decode() for digest, content in found.items()})

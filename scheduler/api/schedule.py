"""POST /schedule: decide and claim in one call, for launchers outside Rackwright."""

import functools

from rackwright_common.auth.rules import SITE_READER, SITE_WRITER, Rule
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Plain, Routes
from scheduler.api.schedule_models import Schedule, ScheduleRequest, Workload
from scheduler.deciding import receipts
from scheduler.deciding.booking import Booking, Order
from scheduler.deciding.decider import Decider
from scheduler.decisions import Count
from scheduler.ledger.consumers import Consumer
from scheduler.plugins.enabled import Enabled

SCHEDULE = Rule("placement:schedule", SITE_WRITER, "Choose hosts and claim resources without a server.")
COUNT = Rule("placement:schedule:capacity", SITE_READER, "Ask how many more of a workload would fit.")
routes = Routes(native=True)


# Slow, so that many requests can wait at once and share a transaction.
@routes.post("/schedule", SCHEDULE, slow=True)
def schedule(call: Call, body: ScheduleRequest) -> Plain[Schedule]:
    project_id, booking = body.project_id or call.caller.project_id, call.runtime.part(Booking)
    order = Order(
        functools.partial(body.gang, call.runtime.part(Enabled), project_id),
        Consumer("", project_id, call.caller.user_id, consumer_type=body.consumer_type),
    )
    if body.dry_run:
        return Plain(booking.dry_run(order))
    key = call.headers.get("idempotency-key") or body.idempotency_key
    if body.idempotency_key not in (None, key):
        raise Invalid("idempotency_key: the header Idempotency-Key names another key.")
    if key:
        order.key = receipts.Key.of(
            project_id, key, body.model_dump(exclude={"idempotency_key"}, exclude_defaults=True)
        )
    return Plain(booking.book(order))


@routes.post("/schedule/capacity", COUNT)
def count_what_fits(call: Call, body: Workload) -> Count:
    if len(body.members or ()) > 1:
        raise Invalid("members: only one kind of member can be counted at a time.")
    enabled, project_id = call.runtime.part(Enabled), body.project_id or call.caller.project_id
    with call.runtime.part(Decider).dry_run() as sitting:
        return sitting.count(body.gang(enabled, project_id, sitting.conn, sitting.catalog))

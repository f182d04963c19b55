"""Telling an outside Nova how its binds ended. The news is stored with the outcome, and sent until heard."""

import logging
from collections.abc import Sequence

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent.tables import nova_events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Unavailable
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from rackwright_common.remote import direct_session, root_cause
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

_KIND = "accelerator.nova_events"
_BATCH, _TIMEOUT = 100, 10
_FINAL = (400, 404)  # 404: it has none of these instances, and never will.


def queue(conn: sa.Connection, conf: cfg.ConfigOpts, arqs: Sequence[Row], succeeded: bool) -> None:
    if _is_configured(conf):
        shared = {"succeeded": succeeded, "created_at": clock.now(conn)}
        rows = [{"arq_uuid": arq.uuid, "instance_uuid": arq.instance_uuid} | shared for arq in arqs]
        conn.execute(nova_events.insert(), rows)
        tasks.wake(conn, _KIND)


def _is_configured(conf: cfg.ConfigOpts) -> bool:
    return bool(conf.nova.auth_url or conf.nova.endpoint_override)


class _Nova:
    def __init__(self, runtime: Runtime) -> None:
        from keystoneauth1 import adapter, identity, session

        conf = runtime.conf.nova
        names = "username", "password", "user_domain_name", "project_name", "project_domain_name"
        auth = (
            identity.Password(conf.auth_url, **{name: conf[name] for name in names})
            if conf.auth_url
            else None
        )
        self._adapter = adapter.Adapter(
            session.Session(auth, session=direct_session(), verify=conf.cafile or True, timeout=_TIMEOUT),
            service_type="compute",
            interface=["internal", "public"],
            region_name=conf.region_name,
            endpoint_override=conf.endpoint_override,
        )

    def tell(self, rows: Sequence[Row]) -> None:
        from keystoneauth1 import exceptions

        news = [
            {
                "name": "accelerator-request-bound",
                "server_uuid": row.instance_uuid,
                "tag": row.arq_uuid,
                "status": "completed" if row.succeeded else "failed",
            }
            for row in rows
        ]
        try:
            reply = self._adapter.post(
                "/os-server-external-events", json={"events": news}, microversion="2.82", raise_exc=False
            )
        except exceptions.ClientException as error:
            raise Unavailable(f"Cannot reach Nova: {root_cause(error)}") from error
        if reply.status_code in _FINAL:
            LOG.warning("Nova refused the outcome of binds: %s %.300s", reply.status_code, reply.text)
        elif reply.status_code >= 300:
            raise Unavailable(f"Nova answered {reply.status_code}: {reply.text[:300]}")


def _send(run: Run) -> Outcome:
    conf = run.runtime.conf
    with run.runtime.db.read() as conn:
        rows = conn.execute(sa.select(nova_events).order_by(nova_events.c.id).limit(_BATCH)).all()
        too_old = clock.after(conn, -conf.accelerator.orphan_time)
    if not rows:
        return Done()
    if (fresh := [row for row in rows if row.created_at > too_old]) and _is_configured(conf):
        run.renew(before_action=4 * _TIMEOUT)  # Discovery and signing in come first.
        run.runtime.part(_Nova).tell(fresh)
    with run.write() as conn:
        conn.execute(nova_events.delete().where(nova_events.c.id.in_([row.id for row in rows])))
    return Again()


RECONCILER = Reconciler(_KIND, _send)

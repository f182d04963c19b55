"""Events as notifications and alerts."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rackwright_common import events, housekeeping
from rackwright_common.db import clock
from rackwright_common.errors import SetupError, Unavailable
from rackwright_common.outbox import alerts
from rackwright_common.outbox.notifications import SINK as NOTIFICATIONS
from rackwright_common.reconciler import tasks
from rackwright_common.runtime import Runtime
from rackwright_common.tables import events as log
from rackwright_common.tls.identity import Identity
from tests.harness import servers
from tests.harness.api import H100, gpu_report
from tests.harness.commands import command, config_of, free_port
from tests.harness.furnished import furnish
from tests.harness.listener import notifications
from tests.harness.site import Site, load_config
from tests.harness.waiting import until

NOTIFYING = "[oslo_messaging_notifications]\ndriver = messagingv2\n"


class Chat(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.refused, self.posts, self.is_picky = 200, 0, [], False
        self.config = (
            f"[alerts]\nwebhook_url = http://127.0.0.1:{self.server_port}/hook\nwebhook_token = t\n"
            "[reconciler]\npoll_interval = 0.05\n"
        )
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def heard(self):
        return [event["event_type"] for post in self.posts for event in post["events"]]

    def close(self):
        self.shutdown(), self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        if body["events"] and self.server.is_picky:
            status = 413
        if status == 200 and self.headers["Authorization"] == "Bearer t":
            self.server.posts.append(body)
        else:
            self.server.refused += 1
        self.send_response(status), self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def chat():
    with closing(Chat()) as server:
        yield server


def test_a_relative_cafile_starts_at_the_configs_folder(shared_site, tmp_path):
    (tmp_path / "chat-ca.pem").write_text(shared_site.runtime.part(Identity).authority())
    config = (
        f"[alerts]\nwebhook_url = {shared_site.url.replace('http:', 'https:')}/hook\ncafile = chat-ca.pem\n"
    )
    with (
        closing(Runtime(load_config(tmp_path, "", config))) as runtime,
        pytest.raises(Unavailable, match="404"),
    ):
        alerts.Webhook(runtime).post("It is answered, so its certificate was trusted.")


@pytest.mark.slow
def test_the_webhook_hears_of_a_quarantined_gpu_a_failed_rollout_and_a_host_that_is_down(start_site, chat):
    site = start_site(chat.config)
    admin = site.admin
    host = admin.add_host("h", gpus=[H100]).report_grains()
    host.report(gpu_report(0, H100, faults=[{"id": "79", "message": "Xid 79 <!channel>"}]))
    site.write_states({"web.sls": ""})
    admin.apply_states("h", sls=["web"], rollout={"canary": 1})
    host.run_job(False)
    until(lambda: len(chat.heard()) == 2)
    site.stop()
    site.start(f"{chat.config}[DEFAULT]\nreport_interval = 1\nservice_down_time = 2\n")
    until(lambda: len(chat.heard()) == 3)
    assert chat.heard() == ["host.device_quarantined", "job.rollout_failed", "host.down"]
    assert "Xid 79 &lt;!channel&gt;" in chat.posts[0]["text"]
    assert "took a test message" in command("doctor", "--send-alert", *config_of(site.folder))


def test_an_alert_outlasts_a_refusal_a_restart_and_pruning(start_site, chat):
    def ids():
        with site.runtime.db.read() as conn:
            return [row.subject_id for row in conn.execute(log.select().filter_by(kind="host"))]

    site, chat.status = start_site(chat.config), 500
    with site.runtime.db.write() as conn:
        events.record(conn, events.Subject("host", "a", None), "down", "Down.")
        conn.execute(log.update().values(last_at=clock.after(conn, -100 * 86400)))
        tasks.wake(conn, housekeeping.RECONCILER.kind)
    until(lambda: chat.refused > 1)
    site.stop()
    assert chat.posts == []
    chat.status = 200
    site.start(chat.config)
    until(chat.heard)
    assert chat.heard() == ["host.down"]

    def pruned():
        with site.runtime.db.write() as conn:
            tasks.wake(conn, housekeeping.RECONCILER.kind)
        return not ids()

    until(pruned)


@servers.sqlite_only
def test_a_receiver_that_refuses_the_body_gets_the_text_alone(start_site, chat):
    site, chat.is_picky = start_site(chat.config), True
    with site.runtime.db.write() as conn:
        events.record(conn, events.Subject("host", "a", None), "down", "Down.")
    assert until(lambda: chat.posts) == [{"text": "host a: Down.", "events": []}]


@pytest.mark.real
def test_a_stock_listener_gets_every_event_also_those_of_an_outage(tmp_path, broker_url):
    away = f"{NOTIFYING}transport_url = rabbit://127.0.0.1:{free_port()}/\n"
    with closing(Site(tmp_path, "", away)) as site:
        furnish(site)
        site.stop()
        site.start(f"{NOTIFYING}transport_url = {broker_url}\n")
        until(lambda: "Finished" in str(site.admin.get("/identity/events?kind=job")))
        listed = site.admin.get("/identity/events")["events"]
        recorded = {each["id"]: each for each in listed}
        with notifications(broker_url) as heard:
            until(lambda: recorded.keys() <= {each["payload"]["id"] for each in heard[:]})
    sent = {each["payload"]["id"]: each["payload"] for each in heard}
    assert all(sent[number]["message"] == recorded[number]["message"] for number in sent.keys() & recorded)
    wanted = "node.state node.inventory instance.bound server.active host.joined job.finished"
    assert set(wanted.split()) - {each["event_type"] for each in heard} == set()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (NOTIFYING, "need a broker"),
        (NOTIFYING.replace("messagingv2", "log"), "is not messagingv2"),
        (f"{NOTIFYING}transport_url = rabit:/\n", r"\[oslo_messaging_notifications\] transport_url is not"),
    ],
)
def test_notifications_that_could_go_nowhere_stop_the_start(tmp_path, config, message):
    with pytest.raises(SetupError, match=message):
        Site(tmp_path, "", config)


def test_asking_whether_notifications_are_on_registers_their_options_once(tmp_path, monkeypatch):
    conf = load_config(tmp_path, "", NOTIFYING)
    assert NOTIFICATIONS.is_on(conf)
    monkeypatch.delattr(type(conf), "register_opts")
    assert NOTIFICATIONS.is_on(conf)

"""One contract, on the in-process driver and on RabbitMQ."""

import threading
from contextlib import closing

import oslo_messaging
import pytest

from rackwright_common.errors import SetupError, Unavailable
from rackwright_common.logs import caused_by, current_cause
from rackwright_common.messaging.bus import Bus
from tests.harness.commands import free_port
from tests.harness.servers import unique_name
from tests.harness.site import load_config
from tests.harness.waiting import until


def open_bus(folder, url):
    return closing(Bus(load_config(folder, "", f"[DEFAULT]\ntransport_url = {url}\n")))


@pytest.fixture(params=["local", pytest.param("rabbit", marks=pytest.mark.real)])
def bus(request, tmp_path):
    with open_bus(
        tmp_path, "" if request.param == "local" else request.getfixturevalue("broker_url")
    ) as opened:
        yield opened


@pytest.fixture
def topic():
    return unique_name()


@pytest.fixture
def pair(bus, topic):
    """Two servers on one topic, a client, and what each server has heard."""
    heard = {"a": [], "b": []}

    class Endpoint:
        def __init__(self, name):
            self._name = name

        def note(self, context, value):
            heard[self._name].append(value)
            return self._name

    servers = [
        oslo_messaging.get_rpc_server(
            bus.transport, oslo_messaging.Target(topic=topic, server=name), [Endpoint(name)]
        )
        for name in heard
    ]
    for server in servers:
        server.start()
    yield oslo_messaging.get_rpc_client(bus.transport, oslo_messaging.Target(topic=topic), timeout=30), heard
    for server in servers:
        server.stop()
        server.wait()


def test_a_call_returns_the_answer_as_json(bus, topic):
    bus.serve(topic, {"echo": lambda value: (value, {1: "é"})})
    assert bus.call(topic, "echo", timeout=30, value=(1, None)) == [[1, None], {"1": "é"}]


def test_the_request_id_travels_with_a_call(bus, topic):
    bus.serve(topic, {"whose": lambda: current_cause().request_id})
    with caused_by("req-1"):
        assert bus.call(topic, "whose", timeout=30) == "req-1"


def test_a_remote_failure_reaches_the_caller(bus, topic):
    bus.serve(topic, {"divide": lambda by: 1 // by})
    with pytest.raises(Unavailable, match="by zero"):
        bus.call(topic, "divide", timeout=30, by=0)
    with pytest.raises(Unavailable, match="multiply"):
        bus.call(topic, "multiply", timeout=30)
    assert bus.call(topic, "divide", timeout=30, by=1) == 1


def test_a_call_that_nobody_answers_fails(bus, topic):
    with pytest.raises(Unavailable, match="gave no answer"):
        bus.call(topic, "anything", timeout=0.3)


def test_a_slow_answer_times_out_and_is_not_taken_for_the_next(bus, topic):
    release = threading.Event()
    bus.serve(topic, {"slow": lambda: release.wait(30) and "late", "quick": lambda: "quick"})
    with pytest.raises(Unavailable):
        bus.call(topic, "slow", timeout=0.2)
    release.set()
    assert bus.call(topic, "quick", timeout=30) == "quick"


def test_each_cast_reaches_one_server_and_both_get_some(pair):
    client, heard = pair
    for number in range(20):
        client.cast({}, "note", value=number)
    until(lambda: len(heard["a"] + heard["b"]) >= 20)
    assert sorted(heard["a"] + heard["b"]) == list(range(20))
    assert all(heard.values())


def test_a_named_server_is_the_one_that_answers(pair):
    client, _ = pair
    assert [client.prepare(server=name).call({}, "note", value=0) for name in "bbab"] == list("bbab")


def test_a_fanout_reaches_every_server(pair):
    client, heard = pair
    client.prepare(fanout=True).cast({}, "note", value="all")
    assert until(lambda: all(heard.values()) and heard) == {"a": ["all"], "b": ["all"]}


def test_a_signal_reaches_its_own_process(bus):
    heard = []
    bus.subscribe(heard.append)
    bus.signal({"work"})
    assert {"work"} in heard


@pytest.mark.real
def test_a_signal_reaches_another_process(tmp_path, broker_url):
    heard = set()
    with open_bus(tmp_path, broker_url) as sender, open_bus(tmp_path, broker_url) as listener:
        listener.subscribe(heard.update)
        sender.signal({"far"})
        assert until(lambda: "far" in heard)


def test_with_the_broker_away_signals_do_not_wait_and_calls_fail(tmp_path):
    with open_bus(tmp_path, f"rabbit://u:hunter2@127.0.0.1:{free_port()}/") as bus:
        for _ in range(100):
            bus.signal({"work"})
        with pytest.raises(Unavailable) as raised:
            bus.call("scheduler", "decide", timeout=0.5)
    assert "hunter2" not in raised.value.message


def test_a_bad_url_is_explained_without_its_password(tmp_path):
    with pytest.raises(SetupError, match="transport_url is not a URL") as raised:
        open_bus(tmp_path, "rabit://u:hunter2@h/")
    assert "hunter2" not in raised.value.message

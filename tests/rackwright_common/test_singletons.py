from contextlib import closing

from rackwright_common import singletons
from rackwright_common.runtime import Runtime
from tests.harness.site import load_config
from tests.harness.waiting import until


def test_a_lasting_duty_has_one_holder_and_passes_on_when_that_cannot_renew(
    runtime, tmp_path, database_url, monkeypatch
):
    conf, changes = load_config(tmp_path, database_url, "[reconciler]\nlease_time = 1\n"), []
    with closing(Runtime(conf)) as one, closing(Runtime(conf)) as two:
        first = singletons.Singleton(one, "dhcp", "one", lambda: changes.append(("one", first.is_held)))
        second = singletons.Singleton(two, "dhcp", "two", lambda: changes.append(("two", second.is_held)))
        assert not second.is_held
        monkeypatch.setattr(first, "_renew", lambda: None)
        until(lambda: ("two", True) in changes)
        assert (changes[0], first.is_held) == (("one", False), False)
        monkeypatch.undo()
        second.stand_back()
        until(lambda: first.is_held)
        assert not second.is_held
    with runtime.db.read() as conn:
        assert singletons.holder_of(conn, "dhcp") is None

"""A tree's own `_modules`, `_states` and `_grains`, as they are written for Salt."""

import pytest


@pytest.fixture(autouse=True)
def own_code(lab):
    lab.set_pillar("greeting: hello")
    lab.write("_grains/site.py", "def site():\n    return {'site': 'north', 'os_family': 'loses'}")
    lab.write(
        "_modules/words.py",
        """
        __virtualname__ = "say"
        __func_alias__ = {"list_": "list"}

        def __virtual__():
            return __virtualname__

        def list_(end="."):
            return [__pillar__["greeting"], __grains__["site"], __opts__["id"], __salt__["test.echo"](end)]
        """,
    )
    lab.write(
        "_states/note.py",
        """
        def kept(name, text, **kwargs):
            return __states__["file.managed"](name=name, contents=" ".join([*__salt__["say.list"](), text]))

        def counted(name):
            return {"name": name, "result": None if __opts__["test"] else True, "changes": {}, "comment": ""}

        def broken(name):
            return 1 / 0

        def mod_watch(name, sfun=None, **kwargs):
            return {"name": name, "result": True, "changes": {"woken": sfun}, "comment": ""}
        """,
    )


SLS = """
    WORK/note: {note.kept: [text: "{{ salt['say.list']('!')[-1] }} {{ grains.os_family }}"]}
    after: {note.counted: [watch: [note: WORK/note]]}
"""


def test_they_see_salts_globals(lab):
    assert lab.apply(SLS, "test=True")[f"{lab.work}/note"]["result"] is None
    assert not list(lab.work.iterdir())
    assert lab.apply(SLS)["after"]["changes"] == {"woken": "counted"}
    assert (lab.work / "note").read_text() == "hello north web1 . ! Debian\n"


def test_a_fault_names_its_line_and_fails_one_state(lab):
    results = lab.apply("a: note.broken\nb: test.nop")
    assert results["a"]["comment"].startswith("_states/note.py:8: ZeroDivisionError")
    assert results["b"]["result"] is True


def test_arguments_are_checked_before_the_run(lab):
    lab.write("main.sls", "a: note.kept\nb: {note.counted: [unles: x]}")
    missing, slip = lab.call("state.apply", "main")
    assert (missing, slip[-22:]) == ("main.sls:1: The argument 'text' is missing.", "Did you mean 'unless'?")


def test_importing_salt_is_explained(lab):
    lab.write("_modules/old.py", "#\nimport salt.modules.absent")
    assert "_modules/old.py:2: ModuleNotFoundError" in lab.call("old.anything")[0]


def test_a_broken_grain_stops_the_run(lab):
    lab.write("_grains/site.py", "def site(:")
    assert lab.call("grains.items")[0].startswith("_grains/site.py:1: SyntaxError")


def test_a_state_that_exits_or_returns_odd_keys_loses_no_result(lab):
    code = """
        def quits(name):
            raise SystemExit(0)

        def odd(name):
            return {"result": True, "changes": {(1, 2): 3}}
    """
    lab.write("_states/own.py", code)
    results = lab.apply("a: own.quits\nb: own.odd")
    assert (results["a"]["result"], results["b"]["changes"]) == (False, {"(1, 2)": 3})
    assert results["a"]["comment"].startswith("_states/own.py:2")

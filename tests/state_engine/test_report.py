"""The plain-text form of results."""

from state_engine.report import format_results

RESULTS = {
    "cmd_|-reload_|-nginx -s reload_|-wait": {
        "name": "nginx -s reload",
        "result": False,
        "comment": "It broke",
        "changes": {"retcode": 1, "stderr": "one\ntwo"},
        "__sls__": "web",
        "__run_num__": 1,
        "duration": 12.4,
    },
    "file_|-/etc/motd_|-/etc/motd_|-managed": {"name": "/etc/motd", "result": True, "__run_num__": 0},
}


def test_states_come_in_run_order_before_a_summary() -> None:
    assert format_results(RESULTS).splitlines() == [
        "unchanged file.managed  /etc/motd",
        "failed    cmd.wait  reload  (web)",
        "    name: nginx -s reload",
        "    comment: It broke",
        "    changes:",
        "        retcode: 1",
        "        stderr:",
        "            one",
        "            two",
        "2 states in 12 ms: 1 unchanged, 0 changed, 0 pending, 1 failed",
    ]


def test_changes_only_still_counts_the_rest() -> None:
    text = format_results(RESULTS, changes_only=True)
    assert "motd" not in text
    assert "1 unchanged" in text


def test_control_characters_are_spelled_out() -> None:
    text = format_results({"cmd_|-a\nb_|-a_|-run": {"changes": {"stdout": "é\x1b[2J\r\x9b\u202e\ud800"}}})
    assert r"a\nb" in text
    assert r"é\x1b[2J\r\x9b\u202e\ud800" in text


def test_malformed_results_count_as_failed() -> None:
    results = {"a": None, "b": {"result": "yes", "duration": "1 ms", "__run_num__": [], "changes": [1]}}
    assert format_results(results).endswith("2 failed")

import logging

from rackwright_common import logs


def test_a_log_line_has_the_request_id_and_cannot_be_forged(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    logs.setup(log_file=str(tmp_path / "log"))
    with logs.caused_by("req-1", "ada"):
        logging.getLogger("x").info("name %s", "a\nb\x1b[2J")
    logging.root.handlers[0].close()
    assert (tmp_path / "log").read_text().endswith(" INFO x [req-1 ada] name a\\nb\\x1b[2J\n")

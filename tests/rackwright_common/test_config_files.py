import pytest

from rackwright import options
from rackwright_common.errors import SetupError

CLEAN = "# Zürich\n[DEFAULT]\ndebug = true\n\n[api]\nmax_limit = 7\n"


def load(tmp_path, content):
    path = tmp_path / "a.conf"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return options.load([path], None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(" = ", "=").rstrip().encode(),
        CLEAN.replace("[api]", "[API]").encode(),
        CLEAN.replace("max_limit", "\N{NO-BREAK SPACE}max_limit").encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, saved):
    conf, warnings = load(tmp_path, saved)
    assert (conf.debug, conf.api.max_limit, warnings) == (True, 7, [])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            "[DEFAULT]\n\nservice_downtime = 9\n",
            "a.conf:3: [DEFAULT] service_downtime is not an option. Did you mean service_down_time?",
        ),
        ("[DEFAULT]\nconnection = x\n", "It belongs in [database]."),
        ("[databse]\nconection = x\n", "Did you mean [database] connection?"),
        ("[oslo_messaging_rabbit]\nheartbeat_rat = 2\n", "Did you mean heartbeat_rate?"),
    ],
)
def test_an_unknown_option_gets_a_warning_with_the_nearest_name(tmp_path, text, warning):
    [given] = load(tmp_path, text)[1]
    assert warning in given


def test_the_messaging_librarys_options_are_known(tmp_path):
    assert (
        load(tmp_path, "[DEFAULT]\ntransport_url = local:/\n[oslo_messaging_rabbit]\nssl = true\n")[1] == []
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[api]\n\nmax_limit = many\n", r"a.conf:3: \[api\] max_limit is not valid"),
        ("[api]\nmax_limit = 0\n", "max_limit is not valid"),
        ("[api]\nmax_limit =\n", r"a.conf:2: \[api\] max_limit has no value"),
        ("[processing]\nadd_ports = some\n", "pxe, active, all"),
        ("debug = true\n", "a.conf:1: debug comes before any section"),
        ("[api]\nthreads = 2\n  max_limit = 3\n", "Remove the indent"),
        ("[api]\nhunter2\n", "a.conf:2: "),
        ("[database]\nconnection = mysql://u:hunter2$x@h/d\n", r"Write \$\$"),
        ("# Zürich\n".encode("latin-1"), "a.conf:1: this is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_no_secret(tmp_path, content, message):
    with pytest.raises(SetupError, match=message) as raised:
        load(tmp_path, content)
    assert "hunter2" not in raised.value.message


def test_later_files_win_and_the_flag_beats_them(tmp_path):
    (tmp_path / "a").write_text("[DEFAULT]\nstate_path = /a\n[api]\nthreads = 1\nmax_limit = 1\n")
    (tmp_path / "b").write_text("[api]\nthreads = 2\n")
    conf, _ = options.load([tmp_path / "a", tmp_path / "b"], tmp_path / "$tate")
    assert (conf.api.threads, conf.api.max_limit, conf.state_path) == (2, 1, str(tmp_path / "$tate"))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SetupError, match=r"Cannot read .*absent: No such file"):
        options.load([tmp_path / "absent"], None)


def test_no_option_of_ours_is_taken_for_a_replaced_tools():
    keys = [f"[{section}] {each.name}" for section, opts in options.list_opts() for each in opts]
    assert [key for key in keys if options._PREDECESSORS.why_retired(key, "x")] == []

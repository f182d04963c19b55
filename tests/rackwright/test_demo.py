import re
import shutil
import sys

import pytest

from tests.harness.api import User
from tests.harness.commands import ROOT, copy_source, environment, rackwright, run


def check_story(output):
    assert "Simulated: 6 machines" in output
    assert "real hardware, read-only" in output
    check_path(output)
    assert "The whole path worked" in output


def check_path(output):
    assert re.search(
        r"train-east \(h100.4\) is ACTIVE on gpu-east-01 in zone east\s+why: 1 of 6 hosts fits", output
    )
    assert re.search(
        r"(?s)4 whose last highstate has not succeeded.*GPU hosts converged, and open for work: 4 of 4"
        r".*power_limit_watts = 700.*is ACTIVE",
        output,
    )
    assert "18 states, 0 changed" in output
    assert "why: No host fits" in output


def test_the_demo_walks_the_whole_path_and_leaves_nothing_behind(tmp_path):
    unreachable = "http://127.0.0.1:9"  # A proxy that is set for the internet must not be used.
    env = environment(
        HOME=str(tmp_path), TMPDIR=str(tmp_path), http_proxy=unreachable, no_proxy="", NO_PROXY=""
    )
    done = rackwright("demo", cwd=tmp_path, env=env)
    check_story(done.stdout)
    left = {path.name for path in tmp_path.iterdir()} - {".cache"}  # oslo's libraries cache entry points.
    assert (done.stderr, left) == ("", set())


@pytest.mark.slow
def test_with_keep_it_goes_on_serving_with_room_to_spare(spawn, tmp_path):
    state = tmp_path / "a 'state' $folder"
    demo = spawn("demo", "--keep", "--hosts", "2", "--state-dir", state, "--listen", "127.0.0.1:0")
    demo.says("Still serving")
    admin = User.admin_of(state)
    assert admin.built(admin.create_server("gpu.1"))["status"] == "ACTIVE"
    assert demo.stop() == 0
    assert not re.search("WARNING|ERROR", (state / "rackwright.log").read_text())
    assert "is not empty" in rackwright("demo", "--state-dir", state, expect=1).stderr


@pytest.mark.real
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_passes_when_installed_outside_the_checkout(tmp_path, origin):
    copy_source(source := tmp_path / "source")
    run([sys.executable, "-m", "venv", tmp_path / "venv"])
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    if origin == "wheel":
        run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source])
        [target] = tmp_path.glob("*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"],
        ):
            run(["git", *step], cwd=source)
        target = f"git+file://{source}"
    run([*pip, "install", "--constraint", ROOT / "constraints.txt", target])
    shutil.rmtree(source)
    check_story(run([tmp_path / "venv/bin/rackwright", "demo"], cwd=tmp_path).stdout)
    assert list(tmp_path.glob("venv/lib/*/site-packages/rackwright_etc/rackwright.conf.sample"))

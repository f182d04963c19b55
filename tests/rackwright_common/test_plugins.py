import pytest

from rackwright_common.errors import SetupError
from tests.harness.site import Site

PLUGIN = """
from scheduler.interfaces import Filter, Verdict

class Roomy(Filter):
    def check(self, hosts, request):
        if request.resources.get("VCPU") == 13:
            raise ValueError
        yield Verdict("Roomy", hosts.free("VCPU") >= 32, "too small to bother")
"""


def test_another_packages_filter_is_used_and_its_failure_spoils_only_one_request(
    tmp_path, monkeypatch, start_site
):
    (tmp_path / "roomy.py").write_text(PLUGIN)
    (info := tmp_path / "roomy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: roomy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rackwright.filters]\nRoomy = roomy:Roomy\n")
    monkeypatch.syspath_prepend(tmp_path)
    admin = start_site("[filter_scheduler]\nenabled_filters = ComputeFilter, Roomy\n").admin
    admin.add_host("small", cpus=16)
    admin.add_host("large", cpus=64)
    assert "raised ValueError" in admin.refusal(
        500, "POST", "/placement/schedule", {"resources": {"VCPU": 13}}
    )
    reply = admin.post("/placement/schedule", {"resources": {"VCPU": 1}})
    assert reply["explanation"]["summary"] == "1 of 2 hosts fits. Ruled out: 1 too small to bother."


def test_an_unknown_plug_in_stops_the_start_with_the_nearest_name(tmp_path):
    with pytest.raises(SetupError, match=r"enabled_filters names ComputFilter.*Did you mean ComputeFilter"):
        Site(tmp_path, "", "[filter_scheduler]\nenabled_filters = ComputFilter\n")

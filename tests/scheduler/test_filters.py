"""What the comparison with Nova cannot cover: our own weighers, the classic names, and users' filters."""

import pytest

from rackwright import options
from rackwright_common.errors import Invalid, SetupError
from scheduler.decisions import Gang, Request
from scheduler.ledger.inventories import Inventory
from scheduler.plugins import extra_specs, json_query
from scheduler.snapshot.trees import Agent
from tests.harness.site import load_config
from tests.scheduler import fleets

NOVA_STYLE = """
from nova.scheduler import filters
from nova.scheduler.filters import utils


class TierFilter(filters.BaseHostFilter):
    def host_passes(self, host_state, spec_obj):
        tiers = utils.aggregate_metadata_get_by_host(host_state)["tier"]
        if spec_obj.get_scheduler_hint("tier") == "broken":
            raise KeyError
        return spec_obj.get_scheduler_hint("tier") in tiers and host_state.vcpus_used + spec_obj.vcpus <= 4
"""


def test_a_filter_written_for_nova_runs_unchanged(start_site, tmp_path, monkeypatch):
    (tmp_path / "site_filters.py").write_text(NOVA_STYLE)
    monkeypatch.syspath_prepend(tmp_path)
    admin = start_site(
        "[filter_scheduler]\navailable_filters = nova.scheduler.filters.all_filters\n"
        "available_filters = site_filters.TierFilter\nenabled_filters = "
        "ComputeFilter,TierFilter,RetryFilter\n"
        "weight_classes = nova.scheduler.weights.ram.RAMWeigher\n"
    ).admin
    for name in "abc":
        admin.add_provider(name, {"VCPU": 64})
    admin.rack("gold", "a", "b", tier="gold, silver")
    assert "3 turned down by TierFilter" in str(admin.schedule({"VCPU": 2}, 409, hints={"tier": "tin"}))
    assert "TierFilter raised KeyError" in str(admin.schedule({"VCPU": 2}, 500, hints={"tier": "broken"}))
    assert admin.hosts_for({"VCPU": 2}, hints={"tier": "gold", "retry": ["a"]}, dry_run=True) == ["b"]
    assert "Only 4 of 5 fit" in str(admin.schedule({"VCPU": 2}, 409, hints={"tier": "gold"}, count=5))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("enabled_filters = CoreFiltre", "Did you mean CoreFilter?"),
        ("enabled_filters = PciPassthroughFilter", "Remove PciPassthroughFilter.*such as PGPU"),
        ("ram_weight_multiplier = nan", "ram_weight_multiplier must be a number"),
        ("available_filters = absent.Filter", "absent.Filter does not load"),
        (
            "available_filters = json.JSONDecoder\nenabled_filters = JSONDecoder",
            "nor a class with host_passes",
        ),
    ],
)
def test_a_filter_that_cannot_be_used_stops_the_start(tmp_path, option, message):
    with pytest.raises(SetupError, match=message):
        fleets.sitting(fleets.snapshot([]), load_config(tmp_path, "", f"[filter_scheduler]\n{option}\n"))


def test_options_of_a_nova_conf_that_do_not_apply_say_why(tmp_path):
    (path := tmp_path / "nova.conf").write_text(
        "[scheduler]\nlimit_tenants_to_placement_aggregate = true\n[filter_scheduler]\nhost_subset_size = 5\n"
    )
    tenants, subset = options.load([path], tmp_path)[1]
    assert "NOT kept for projects unless enabled_filters has AggregateMultiTenancyIsolation" in tenants
    assert "host_subset_size does not apply: ties are always spread" in subset


def test_a_classic_filter_list_works_and_aggregates_set_ratios_in_the_ledger(start_site):
    names = "Retry,AvailabilityZone,Core,Ram,Disk,AggregateCore,AggregateRam,AggregateDisk,Compute"
    admin = start_site(f"[filter_scheduler]\nenabled_filters = {names.replace(',', 'Filter,')}Filter\n").admin
    admin.add_host("h", cpus=4)
    admin.add_provider("outside", {"VCPU": {"total": 4, "allocation_ratio": 8.0}})
    loose = admin.rack("loose", "h", "outside", cpu_allocation_ratio="4")
    tight = admin.rack("tight", "h", cpu_allocation_ratio="2")

    def fits(host):
        return admin.post("/placement/schedule/capacity", {"resources": {"VCPU": 1}, "host": host})["fits"]

    assert (fits("h"), fits("outside")) == (8, 16)
    admin.set_metadata(tight, cpu_allocation_ratio=None)
    assert len(admin.hosts_for({"VCPU": 4}, host="h", count=4)) == 4
    admin.set_metadata(loose, cpu_allocation_ratio="many")
    assert (admin.host("h")["resources"]["VCPU"]["capacity"], fits("h"), fits("outside")) == (4, 0, 32)


def test_a_host_whose_address_is_unknown_is_in_no_network(conf):
    addresses = {"near": "10.0.0.9", "far": "10.0.1.9", "hidden": "unknown", "silent": None}
    trees = [fleets.plain(name, VCPU=1) for name in addresses]
    for tree in trees:
        tree.agent = Agent(enabled=True, up=True, address=addresses[tree.name])
    gang = Gang(requests=(Request(resources={"VCPU": 1}, hints={"build_near_host_ip": "10.0.0.1"}),))
    decision = fleets.sitting(fleets.snapshot(trees), conf).decide(gang, offers=4)
    assert [choice.host_name for choice in decision.placements + decision.alternates] == ["near"]


def gpu_host(name, used, gpus=8):
    size = {"VCPU": (Inventory(128, 128), used * 8)}
    return fleets.tree(
        name, ((), size), *(((), {"PGPU": (Inventory(1, 1), int(n < used))}) for n in range(gpus))
    )


@pytest.mark.parametrize(
    ("resources", "order"),
    [
        ({"PGPU": 2}, ["six-used", "one-used", "small", "whole"]),
        ({"PGPU": 4}, ["small", "one-used", "whole"]),
        ({"VCPU": 2}, ["no-gpus", "full", "six-used", "one-used", "small", "whole"]),
    ],
)
def test_packing_keeps_whole_gpu_hosts_free(conf, resources, order):
    trees = [gpu_host("whole", 0), gpu_host("one-used", 1), gpu_host("six-used", 6), gpu_host("full", 8)]
    trees += [gpu_host("small", 0, gpus=4), fleets.plain("no-gpus", VCPU=4)]
    gang = Gang(requests=(Request(resources=resources, is_server=False),))
    decision = fleets.sitting(fleets.snapshot(trees), conf).decide(gang, offers=9)
    assert [choice.host_name for choice in decision.placements + decision.alternates] == order


@pytest.mark.parametrize(
    ("value", "requirement", "matches"),
    [
        ("10", "= 9", True),
        ("10", "s< 9", True),
        ("ten", ">= 9", False),
        ("ten", "!= 9", False),
        ("['aes', 'avx']", "<all-in> avx aes", True),
        ("b", "<or> a <or> b", True),
        ("<or>", "<or> a <or> b", False),
        ("Two words", "Two words", True),
    ],
)
def test_operators(value, requirement, matches):
    assert extra_specs.matches(value, requirement) is matches


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ('[">=", ', "not JSON"),
        ('{"a": 1}', "must be a list"),
        ('["xor", 1, 2]', "xor is not one of the operators"),
        ('[">=", "$free_ram", 1]', r"no \$free_ram. Did you mean free_ram_mb"),
        ('["=", "$__class__.a", 1]', r"no \$__class__"),
        ('["and", [">=", 1]]', ">= has too few operands"),
        ("[" * 5000, "not JSON"),
        (["or", *range(300)], "more than 200 terms"),
    ],
    ids=range(8),
)
def test_a_bad_expression_is_refused_by_name(query, message):
    with pytest.raises(Invalid, match=f"hints.query: .*{message}"):
        json_query.parse(query)

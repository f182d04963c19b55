"""Run in Nova's environment: hosts and requests as JSON in, each filter's survivors and the weights out."""

import json
import sys

from nova import objects

objects.register_all()

import nova.conf  # noqa: E402
from nova.scheduler import filters, host_manager, weights  # noqa: E402
from oslo_utils import timeutils  # noqa: E402


def host_state(host, aggregates):
    state = host_manager.HostState(host["name"], host["name"], None)
    vars(state).update(host["attributes"])
    state.instances = dict.fromkeys(host["instances"])
    state.aggregates = [objects.Aggregate(metadata=aggregates[name]) for name in host["aggregates"]]
    state.service = {
        "host": host["name"],
        "last_seen_up": timeutils.utcnow(),
        "created_at": None,
        **host["service"],
    }
    return state


def request_spec(request):
    group = request["group"] and objects.InstanceGroup(
        policy=request["group"]["policy"],
        policies=[request["group"]["policy"]],
        members=request["group"]["members"],
        hosts=request["group"]["hosts"],
        _rules={"max_server_per_host": str(request["group"]["most"])},
    )
    return objects.RequestSpec(
        instance_uuid="00000000-0000-0000-0000-000000000000",
        project_id=request["project_id"],
        flavor=objects.Flavor(name=request["flavor_name"], extra_specs=request["extra_specs"]),
        image=objects.ImageMeta(
            id=request["image_id"], properties=objects.ImageMetaProps(**request["image_properties"])
        ),
        scheduler_hints=request["hints"],
        instance_group=group,
    )


def main():
    case = json.load(sys.stdin)
    nova.conf.CONF([], default_config_files=[])
    nova.conf.CONF.set_override("service_down_time", 10**6)
    for name, value in case["options"].items():
        nova.conf.CONF.set_override(name, value, group="filter_scheduler")
    hosts = [host_state(host, case["aggregates"]) for host in case["hosts"]]
    sieve, scales = filters.HostFilterHandler(), weights.HostWeightHandler()
    chosen = {each.__name__: each() for each in filters.all_filters() if each.__name__ in case["filters"]}
    weighers = [each() for each in weights.all_weighers() if each.__name__ in case["weighers"]]
    assert (len(chosen), len(weighers)) == (len(case["filters"]), len(case["weighers"]))
    answers = []
    for request in case["requests"]:
        spec = request_spec(request)
        alone = {name: [host.host for host in each.filter_all(hosts, spec)] for name, each in chosen.items()}
        left = sieve.get_filtered_objects([chosen[name] for name in request["filters"]], hosts, spec) or []
        weighed = scales.get_weighed_objects(weighers, left, spec)
        answers.append({"alone": alone, "weights": {each.obj.host: each.weight for each in weighed}})
    json.dump(answers, sys.stdout)


main()

"""The filters and weighers that the options enable, and refusing a request that they cannot honour."""

import logging
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from rackwright_common.errors import Invalid, NotFound, RackwrightError, SetupError, did_you_mean
from rackwright_common.plugins import Plugins
from rackwright_common.runtime import Runtime
from scheduler.decisions import Request
from scheduler.interfaces import Filter, Weigher
from scheduler.ledger import groups
from scheduler.ledger.groups import Policy
from scheduler.old_options import ABSENT_FILTERS
from scheduler.plugins import extra_specs, hints, nova_style

LOG = logging.getLogger(__name__)
FILTERS = Plugins[type[Filter]]("scheduler.filters", "FILTER", "rackwright.filters")
WEIGHERS = Plugins[type[Weigher]]("scheduler.weighers", "WEIGHER", "rackwright.weighers")
_ALL_WEIGHERS = ("all", "nova.scheduler.weights.all_weighers")
_NOVA_WEIGHERS = {
    "RAMWeigher": "ram",
    "CPUWeigher": "cpu",
    "DiskWeigher": "disk",
    "IoOpsWeigher": "io_ops",
    "NumInstancesWeigher": "num_instances",
    "ServerGroupSoftAffinityWeigher": "soft_affinity",
    "ServerGroupSoftAntiAffinityWeigher": "soft_anti_affinity",
    "BuildFailureWeigher": "build_failure",
}
_SPEC_READERS = {
    extra_specs.CAPABILITIES: "ComputeCapabilitiesFilter",
    extra_specs.AGGREGATES: "AggregateInstanceExtraSpecsFilter",
}
_ENFORCERS = {
    Policy.AFFINITY: "ServerGroupAffinityFilter",
    Policy.ANTI_AFFINITY: "ServerGroupAntiAffinityFilter",
    Policy.SOFT_AFFINITY: "soft_affinity",
    Policy.SOFT_ANTI_AFFINITY: "soft_anti_affinity",
}


class Enabled:
    def __init__(self, runtime: Runtime) -> None:
        conf, options = runtime.conf, runtime.conf.filter_scheduler
        with nova_style.nova_imports():
            listed = nova_style.load(options.available_filters)
            wanted = [name for name in options.enabled_filters if name not in listed]
            for name in filter(ABSENT_FILTERS.__contains__, wanted):
                raise SetupError(
                    f"Remove {name} from [filter_scheduler] enabled_filters: {ABSENT_FILTERS[name]}"
                )
            classes = listed | FILTERS.named(wanted, "[filter_scheduler] enabled_filters")
        self._filters = {name: nova_style.make(name, classes[name], conf) for name in options.enabled_filters}
        self.filters = list(self._filters.values())
        names = [_NOVA_WEIGHERS.get(name.rpartition(".")[2], name) for name in options.weight_classes]
        weighers = WEIGHERS.all() if set(names).intersection(_ALL_WEIGHERS) else {}
        weighers |= WEIGHERS.named(
            (n for n in names if n not in _ALL_WEIGHERS), "[filter_scheduler] weight_classes"
        )
        self.weighers = {name: make(conf) for name, make in weighers.items()}
        self._hints = {hint for each in self.filters for hint in each.hints}
        self._reads_any_hint = any(isinstance(each, nova_style.Adapter) for each in self.filters)

    def with_hints(self, conn: sa.Connection, request: Request, given: Mapping[str, Any]) -> Request:
        """The finished request. Raises Invalid for anything in it that the filters cannot honour."""
        if given:
            request = request.model_copy(update={"hints": dict(given)})
            group_uuid = self._group(conn, request)
            request = request.model_copy(update={"group_uuid": group_uuid})
            request.hints.pop("group", None)
        self._check(request)
        return request

    def _group(self, conn: sa.Connection, request: Request) -> str | None:
        if (ident := hints.text(request, "group")) is None:
            return None
        try:
            group = groups.get(conn, ident, request.project_id or "")
        except NotFound as error:
            raise Invalid(f"hints.group: {error.message}") from None
        if (needed := _ENFORCERS[group.policy]) not in {*self._filters, *self.weighers}:
            raise Invalid(f"hints.group: its policy is {group.policy}, but {needed} is not enabled.")
        return str(group.uuid)

    def _check(self, request: Request) -> None:
        for hint in request.hints.keys() - self._hints:
            readers = {
                name: reader for reader, make in FILTERS.all().items() for name in getattr(make, "hints", ())
            }
            if hint in readers:
                raise Invalid(
                    f"hints.{hint}: this needs {readers[hint]} in [filter_scheduler] enabled_filters."
                )
            if not self._reads_any_hint:
                raise Invalid(
                    f"hints.{hint[:80]}: no filter reads this.{did_you_mean(hint, ['group', *readers])}"
                )
        extra_specs.validate(request.extra_specs)
        for key in request.extra_specs:
            reader = _SPEC_READERS.get(key.partition(":")[0]) if ":" in key else None
            if reader and reader not in self._filters and not self._reads_any_hint:
                raise Invalid(
                    f"extra_specs.{key}: this needs {reader} in [filter_scheduler] enabled_filters."
                )
        for name, each in self._filters.items():
            try:
                each.validate(request)
            except RackwrightError:
                raise
            except Exception as error:  # Other requests may share this one's transaction.
                LOG.exception("A filter failed.")
                raise RackwrightError(f"{name} raised {type(error).__name__}. See the log.") from None

"""Running a filter that was written for Nova: a class with `host_passes(host_state, spec_obj)`."""

import importlib.util
import logging
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common.errors import RackwrightError, SetupError
from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins.host_state import HostState
from scheduler.snapshot import catalog
from scheduler.snapshot.columns import Snapshot

LOG = logging.getLogger(__name__)
_NOVAS_OWN = "nova.scheduler.filters."


class _Properties(dict[str, str]):
    def __getattr__(self, name: str) -> str:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class _Record(SimpleNamespace):
    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    obj_attr_is_set = __contains__

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Spec(_Record):
    """A request under the names of Nova's RequestSpec."""

    def __init__(self, hosts: Snapshot, request: Request) -> None:
        amount = request.resources.get
        sizes = {
            "vcpus": amount("VCPU", 0),
            "memory_mb": amount("MEMORY_MB", 0),
            "root_gb": amount("DISK_GB", 0),
        }
        sizes |= {"ephemeral_gb": 0, "swap": 0}
        super().__init__(
            **sizes,
            flavor=_Record(name=request.flavor_name, extra_specs=dict(request.extra_specs), **sizes),
            image=_Record(id=request.image_id, properties=_Properties(request.image_properties)),
            instance_uuid=request.consumer_uuid,
            instance_group=_group(hosts, request),
            project_id=request.project_id,
            availability_zone=request.zone,
            num_instances=request.count,
            scheduler_hints={
                key: each if isinstance(each, list) else [each] for key, each in request.hints.items()
            },
        )

    def get_scheduler_hint(self, name: str, default: object = None) -> Any:
        values = self.scheduler_hints.get(name, [default])
        return values[0] if len(values) == 1 else values


class Adapter(Filter):
    def __init__(self, conf: cfg.ConfigOpts, name: str, theirs: Any) -> None:
        super().__init__(conf)
        self._name, self._theirs = name, theirs

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        spec, seconds = Spec(hosts, request), self.conf.filter_scheduler.build_failure_penalty_time

        def passes(row: int) -> bool:
            try:
                return bool(self._theirs.host_passes(HostState(hosts, row, seconds), spec))
            except sa.exc.SQLAlchemyError:
                raise
            except Exception as error:
                LOG.exception("A filter failed.")
                lacking = f" for {error.name}" if isinstance(error, AttributeError) and error.name else ""
                message = f"{self._name} raised {type(error).__name__}{lacking}. See the scheduler's log."
                raise RackwrightError(message) from None

        yield Verdict(self._name, passes, f"turned down by {self._name}")


def load(paths: Iterable[str]) -> dict[str, Any]:
    """The classes that available_filters names, by their own names."""
    found = {}
    for path in (path for path in paths if not path.startswith(_NOVAS_OWN)):
        try:
            found[path.replace(":", ".").rpartition(".")[2]] = pkgutil.resolve_name(path)
        except Exception as error:
            raise SetupError(
                f"[filter_scheduler] available_filters: {path} does not load: {error}"
            ) from error
    return found


def make(name: str, plugin: Any, conf: cfg.ConfigOpts) -> Filter:
    if isinstance(plugin, type) and issubclass(plugin, Filter):
        return plugin(conf)
    if isinstance(plugin, type) and hasattr(plugin, "host_passes"):
        if any(
            "filter_all" in vars(each) for each in plugin.__mro__ if not each.__module__.startswith("nova.")
        ):
            raise SetupError(
                f"The filter {name} has its own filter_all, which is never called. Use host_passes."
            )
        return Adapter(conf, name, plugin())
    raise SetupError(
        f"The filter {name} is neither a scheduler.interfaces.Filter nor a class with host_passes."
    )


@contextmanager
def nova_imports() -> Iterator[None]:
    """Let a filter's `from nova.scheduler import filters` work where Nova is not installed."""
    if "nova" in sys.modules or importlib.util.find_spec("nova"):
        yield
        return
    names = ["nova", "nova.scheduler", "nova.scheduler.filters", "nova.scheduler.filters.utils"]
    nova, scheduler, filters, utils = modules = [ModuleType(name) for name in names]
    vars(nova).update(scheduler=scheduler, __path__=[])
    vars(scheduler).update(filters=filters, __path__=[])
    vars(filters).update(utils=utils, BaseHostFilter=type("BaseHostFilter", (), {}), __path__=[])
    vars(utils).update(
        aggregate_values_from_key=lambda host, key_name: catalog.values_of(host.aggregates, key_name),
        aggregate_metadata_get_by_host=_metadata,
    )
    sys.modules.update(zip(names, modules, strict=True))
    try:
        yield
    finally:
        for name in names:
            sys.modules.pop(name, None)


def _metadata(host_state: HostState, key: str | None = None) -> dict[str, set[str]]:
    among = [aggregate for aggregate in host_state.aggregates if key is None or key in aggregate.metadata]
    return _SetsByKey(
        {name: catalog.listed(among, name) for aggregate in among for name in aggregate.metadata}
    )


class _SetsByKey(dict[str, set[str]]):
    def __missing__(self, key: str) -> set[str]:
        return set()


def _group(hosts: Snapshot, request: Request) -> _Record | None:
    if not (group := hosts.census.group(request)):
        return None
    return _Record(
        uuid=group.uuid,
        name=group.name,
        policy=group.policy,
        policies=[group.policy],
        rules={"max_server_per_host": group.max_server_per_host},
        members=group.members,
        hosts=[hosts.trees[row].name for row in np.flatnonzero(group.on_host)],
    )

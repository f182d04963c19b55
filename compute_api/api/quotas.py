"""Quotas, and the limits that show a project its own."""

from typing import Annotated, Any

from pydantic import Field

from compute_api import key_pairs, quotas, servers
from compute_api.api.server_rules import project_named
from compute_api.quotas import ANY, Quota, Sizes
from rackwright_common.auth.rules import ADMIN, READER, SITE_READER, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import MAX_INT, Input, Label, Output
from rackwright_common.http.routes import Routes

READ = Rule("compute:quotas:get", READER, "See the project's quota and limits.")
READ_ALL = Rule("compute:quotas:get_all_projects", SITE_READER, "See any project's quota and limits.")
MANAGE = Rule("compute:quotas:manage", ADMIN, "Set quotas.")
# Nova has quotas for these too. Here they are the same for everyone.
_FIXED = {
    "key_pairs": key_pairs.MOST,
    "metadata_items": servers.MOST_PROPERTIES,
    "server_groups": ANY,
    "server_group_members": ANY,
}
_LIMIT_NAMES = {"instances": "Instances", "cores": "Cores", "ram": "RAM", "gpus": "GPUs"}
Most = Annotated[int, Field(ge=ANY, le=MAX_INT)] | None
routes = Routes()


class NewQuota(Input):
    """Null restores the default."""

    instances: Most = None
    cores: Most = None
    ram: Most = None
    gpus: Most = None
    force: bool = False


class NewQuotaBody(Input):
    quota_set: NewQuota


class QuotaSet(Output):
    quota_set: dict[str, Any]


class LimitQuery(Input):
    tenant_id: Label | None = None
    reserved: bool = False


class Limits(Output):
    limits: dict[str, Any]


@routes.get("/v2.1/os-quota-sets/<project>", READ, also=(READ_ALL,))
def show_quota(call: Call, project: str) -> QuotaSet:
    project_id, quota = _quota(call, project)
    return QuotaSet(quota_set={"id": project_id, **quota.most._asdict(), **_FIXED})


@routes.get("/v2.1/os-quota-sets/<project>/defaults", READ)
def show_default_quota(call: Call, project: str) -> QuotaSet:
    return QuotaSet(quota_set={"id": project[:255], **quotas.defaults(call.conf)._asdict(), **_FIXED})


@routes.get("/v2.1/os-quota-sets/<project>/detail", READ, also=(READ_ALL,))
def show_quota_in_detail(call: Call, project: str) -> QuotaSet:
    project_id, quota = _quota(call, project)
    limits, used = quota.most._asdict() | _FIXED, quota.used._asdict()
    details = {
        name: {"limit": most, "in_use": used.get(name, 0), "reserved": 0} for name, most in limits.items()
    }
    return QuotaSet(quota_set={"id": project_id, **details})


@routes.put("/v2.1/os-quota-sets/<project>", MANAGE, also=(READ_ALL,))
def set_quota(call: Call, project: str, body: NewQuotaBody) -> QuotaSet:
    project_id = _quota(call, project)[0]
    limits = body.quota_set.model_dump(exclude_unset=True, exclude={"force"})
    with call.db.write() as conn:
        quotas.set_limits(conn, call.conf, project_id, limits, force=body.quota_set.force)
    return show_quota(call, project_id)


@routes.delete("/v2.1/os-quota-sets/<project>", MANAGE, status=202, also=(READ_ALL,))
def delete_quota(call: Call, project: str) -> None:
    project_id = _quota(call, project)[0]
    with call.db.write() as conn:
        quotas.set_limits(conn, call.conf, project_id, dict.fromkeys(Sizes._fields), force=True)


@routes.get("/v2.1/limits", READ, also=(READ_ALL,))
def show_limits(call: Call, query: LimitQuery) -> Limits:
    quota = _quota(call, query.tenant_id or call.own_project("A quota"))[1]
    absolute = {
        "maxServerMeta": _FIXED["metadata_items"],
        "maxTotalKeypairs": _FIXED["key_pairs"],
        "maxServerGroups": ANY,
        "maxServerGroupMembers": ANY,
    }
    for name, spoken in _LIMIT_NAMES.items():
        absolute[f"maxTotal{spoken}{'Size' if name == 'ram' else ''}"] = getattr(quota.most, name)
        absolute[f"total{spoken}Used"] = getattr(quota.used, name)
    return Limits(limits={"absolute": absolute, "rate": []})


def _quota(call: Call, project: str) -> tuple[str, Quota]:
    with call.db.snapshot() as conn:
        project_id = project_named(conn, call, project, READ_ALL)
        return project_id, quotas.of(conn, call.conf, project_id)

"""Reading the nodes of a running Ironic. It is only read."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from keystoneauth1 import exceptions, loading, session

from rackwright.node_lists.columns import Reading
from rackwright_common.errors import Invalid
from rackwright_common.remote import RemoteError, direct_session, raise_for_refusal, unreachable

_HIGHEST, _MASK = 96, "******"
_OF_NODE = (
    *(
        "uuid",
        "name",
        "description",
        "resource_class",
        "properties",
        "extra",
        "traits",
        "instance_uuid",
        "chassis_uuid",
    ),
    *(
        "maintenance",
        "maintenance_reason",
        "conductor_group",
        "shard",
        "owner",
        "lessee",
        "retired",
        "retired_reason",
    ),
    *("parent_node", "network_data", "automated_clean"),
)
_OF_PORT = (
    "uuid",
    "address",
    "name",
    "pxe_enabled",
    "local_link_connection",
    "physical_network",
    "is_smartnic",
    "extra",
    "portgroup_uuid",
)
_OF_GROUP = ("uuid", "name", "address", "mode", "standalone_ports_supported", "properties", "extra")
_IDLE = (None, "enroll", "manageable", "available", "inspect failed", "clean failed")
_KEPT_DRIVERS = (
    "ipmi",
    "redfish",
    "fake-hardware",
    "manual-management",
    "agent_ipmitool",
    "pxe_ipmitool",
    "fake",
)


class _Ironic:
    def __init__(self, cloud: Mapping[str, Any]) -> None:
        auth = dict(cloud.get("auth") or {})
        try:
            loader: Any = loading.get_plugin_loader(cloud.get("auth_type") or "password")
            offered = {option.dest for option in loader.get_options()}
            plugin = loader.load_from_options(**{key: value for key, value in auth.items() if key in offered})
        except (exceptions.ClientException, TypeError) as error:
            raise Invalid(f"Cannot sign in to Ironic with that cloud's settings: {error}") from None
        verify = cloud.get("cacert") or cloud.get("verify", True)
        self._session = session.Session(plugin, session=direct_session(), verify=verify, timeout=120)
        self._root = str(
            cloud.get("baremetal_endpoint_override") or auth.get("endpoint") or self._from_catalog(cloud)
        )
        self._root = self._root.rstrip("/").removesuffix("/v1")
        self.minor = 1
        highest = self._get("").get("default_version", {}).get("version", "1.1")
        self.minor = min(int(highest.partition(".")[2]), _HIGHEST)

    def each(self, collection: str, **query: str) -> Iterator[dict[str, Any]]:
        """By marker, since Ironic's own links may name an address that only it can reach."""
        while True:
            page = self._get(f"/v1/{collection}/detail", query)
            yield from page[collection]
            if not (page.get("next") and page[collection]):
                return
            query = query | {"marker": page[collection][-1]["uuid"]}

    def _from_catalog(self, cloud: Mapping[str, Any]) -> str:
        where = {"interface": cloud.get("interface", "public"), "region_name": cloud.get("region_name")}
        try:
            if url := self._session.get_endpoint(service_type="baremetal", **where):
                return url
        except exceptions.ClientException as error:
            raise RemoteError(f"Cannot find Ironic: {error}", status=502) from None
        raise Invalid("That cloud has no baremetal endpoint. Add baremetal_endpoint_override to it.")

    def _get(self, path: str, query: Mapping[str, str] | None = None) -> Any:
        headers = {"X-OpenStack-Ironic-API-Version": f"1.{self.minor}"}
        try:
            response = self._session.get(self._root + path, params=query, headers=headers, raise_exc=False)
            raise_for_refusal(response)
            return response.json()
        except exceptions.ClientException as error:
            raise unreachable(self._root, error) from error
        except ValueError:
            raise Invalid(f"{self._root} does not answer as Ironic does.") from None


def read(cloud: Mapping[str, Any], reading: Reading, skip: Collection[str]) -> list[dict[str, Any]]:
    """`cloud` is an entry of clouds.yaml."""
    ironic, owned = _Ironic(cloud), defaultdict[tuple[str, str], list[dict[str, Any]]](list)
    found = list(ironic.each("nodes", **({"include_children": "true"} if ironic.minor >= 83 else {})))
    for collection, fields, since in (("ports", _OF_PORT, 1), ("portgroups", _OF_GROUP, 23)):
        for each in ironic.each(collection) if ironic.minor >= since else ():
            owned[each["node_uuid"], collection].append(_picked(each, fields))
    chassis = {
        each["uuid"]: _picked(each, ("uuid", "description", "extra")) for each in ironic.each("chassis")
    }
    entries = []
    for node in sorted(found, key=lambda node: bool(node.get("parent_node"))):
        if node["uuid"] not in skip and node.get("name") not in skip:
            parts = {key: owned[node["uuid"], key] for key in ("ports", "portgroups")}
            fields_ = _node(node, reading) | parts | {"chassis": chassis.get(node.get("chassis_uuid"))}
            entries.append(
                {"place": f"Ironic's node {node.get('name') or node['uuid']}"[:255], "node": fields_}
            )
    return entries


def _picked(document: Mapping[str, Any], fields: Collection[str]) -> dict[str, Any]:
    return {key: document[key] for key in fields if document.get(key) is not None}


def _node(node: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    fields, info = _picked(node, _OF_NODE), dict(node["driver_info"])
    driver = reading.driver or node["driver"]
    if driver not in _KEPT_DRIVERS:
        driver = next((kind for kind in ("redfish", "ipmi") if f"{kind}_address" in info), driver)
        reading.note(f"Nodes with the driver {node['driver']} get {driver}.")
    for key in [key for key, value in info.items() if value == _MASK]:
        del info[key]
        reading.note(
            f"Ironic hides {key}. Give --bmc-password, or import a list of names and passwords next."
        )
    if node.get("provision_state") not in _IDLE:
        fields |= {
            "maintenance": True,
            "maintenance_reason": f"It was '{node['provision_state']}' in Ironic when it was imported.",
        }
        fields.setdefault("instance_uuid", node["uuid"])  # So that it is not rebooted for an inspection.
        reading.note(
            "Nodes that are in use in Ironic are put in maintenance here. Adopt those that are to stay so."
        )
    if (
        node.get("inspect_interface") in ("agent", "inspector")
        or node.get("inspect_interface") == driver == "redfish"
    ):
        fields["inspect_interface"] = node["inspect_interface"]
    return fields | {"driver": driver, "driver_info": info}

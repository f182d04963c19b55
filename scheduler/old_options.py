"""What becomes of the scheduler's options in a nova.conf."""

from rackwright_common.config import Predecessors

_TIES = "ties are always spread, and parallel requests cannot collide."
_TENANTS = "hosts are NOT kept for projects unless enabled_filters has AggregateMultiTenancyIsolation."
_DEVICES = "devices are asked for as resources, such as PGPU, and packed by gpu_packing_weight_multiplier."
_NO_WEIGHER = "there is no such weigher."

PREDECESSORS = Predecessors(
    renamed={},
    retired={
        "[DEFAULT] default_schedule_zone": "a request without a zone may be placed in any.",
        "[DEFAULT] initial_*_allocation_ratio": "set the option without initial_.",
        "[scheduler] workers": "run several scheduler services instead.",
        "[scheduler] max_placement_results": "every host is considered.",
        "[scheduler] discover_hosts_in_cells_interval": "a host is known as soon as it joins.",
        "[scheduler] limit_tenants_to_placement_aggregate": _TENANTS,
        "[scheduler] placement_aggregate_required_for_tenants": _TENANTS,
        "[scheduler] enable_isolated_aggregate_filtering": (
            "an aggregate's trait: keys do NOT keep other work off its hosts. "
            "Use AggregateTypeAffinityFilter."
        ),
        "[scheduler] image_metadata_prefilter": "ImagePropertiesFilter reads an image's properties.",
        "[scheduler] query_placement_for_*": "zones always count, and networks and image formats never do.",
        "[filter_scheduler] host_subset_size": _TIES,
        "[filter_scheduler] shuffle_best_same_weighed_hosts": _TIES,
        "[filter_scheduler] track_instance_changes": "decisions always see every claim.",
        "[filter_scheduler] pci_*": _DEVICES,
        "[filter_scheduler] hypervisor_version_weight_multiplier": _NO_WEIGHER,
        "[filter_scheduler] cross_cell_move_weight_multiplier": _NO_WEIGHER,
        "[filter_scheduler] image_props_weight_*": _NO_WEIGHER,
        **dict.fromkeys(("[metrics] weight_*", "[metrics] required"), "hosts report no metrics."),
    },
)
ABSENT_FILTERS = {
    "PciPassthroughFilter": _DEVICES,
    "NUMATopologyFilter": "a lease pins no CPUs or memory.",
    "MetricsFilter": "hosts report no metrics.",
}

"""The services behind the portal."""

from dataclasses import replace

import accel_agent.service
import compute_api.service
import inspector.service
import inventory_api.service
import scheduler.service
import state_api.service

_INVENTORY = inventory_api.service.INVENTORY
_BARE_METAL_ROUTES = [*_INVENTORY.api.routes, *inspector.service.BARE_METAL_ROUTES]

BACKENDS = (
    replace(_INVENTORY, api=replace(_INVENTORY.api, routes=_BARE_METAL_ROUTES)),
    inventory_api.service.IMAGE,
    inspector.service.SERVICE,
    scheduler.service.SERVICE,
    accel_agent.service.SERVICE,
    compute_api.service.SERVICE,
    state_api.service.SERVICE,
)

"""The services behind the portal."""

import accel_agent.service
import compute_api.service
import inspector.service
import inventory_api.service
import scheduler.service
import state_api.service

BACKENDS = (
    inventory_api.service.INVENTORY,
    inventory_api.service.IMAGE,
    inspector.service.SERVICE,
    scheduler.service.SERVICE,
    accel_agent.service.SERVICE,
    compute_api.service.SERVICE,
    state_api.service.SERVICE,
)

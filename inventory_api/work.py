"""One look at one node, under its task's lease."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, gates, nodes
from inventory_api.drivers.interface import Bmc, BmcError
from inventory_api.states import Power, Step
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Again, Outcome, Run

_POWER_POLL = 1.0
_TURN_LASTS = 30.0  # After an outage, those that missed their turn must not all go at once.


class Work:
    def __init__(self, run: Run, node: Row, bmc: Bmc | None) -> None:
        self.run, self.node, self.bmc, self.conf = run, node, bmc, run.runtime.conf
        if bmc:  # So that the conversation ends before another worker can begin one.
            run.renew(before_action=bmc.time_limit)

    def next(self, conn: sa.Connection, step: Step, **values: Any) -> Outcome:
        nodes.change(conn, self.node, step=step, **{"deadline": None} | values)
        return Again()

    def seconds_until(self, moment: datetime) -> float:
        with self.run.runtime.db.read() as conn:
            return clock.seconds_until(conn, moment)

    def reach_power(self, target: Power, then: Callable[[sa.Connection, dict[str, Any]], object]) -> Outcome:
        """Call `then` once the machine is there. A deadline on the node means that the BMC has been asked."""
        if target == Power.ON and self.bmc and self.node.deadline is None and (wait := self._wait_for_turn()):
            return Again(wait)
        reading = self.bmc.power() if self.bmc else None
        if self.bmc is None or reading is None or (reading.state == target and reading.settled):
            with self.run.write() as conn:
                then(conn, {"power_state": target} if drivers.named(self.node.driver).has_power else {})
            return Again()
        soft, options = target == Power.OFF and self.node.intent.get("soft", False), self.conf.conductor
        usual = options.soft_power_off_timeout if soft else options.power_state_change_timeout
        timeout, asked = self.node.intent.get("timeout") or usual, f"{'soft ' * soft}{target}"
        if self.node.deadline is None:
            if reading.state != target:
                self.bmc.set_power(target, soft=soft)
            with self.run.write() as conn:
                nodes.change(conn, self.node, deadline=clock.after(conn, timeout))
                events.record(
                    conn, nodes.subject(self.node), "power", f"Asked {self.bmc.address} for {asked}."
                )
            return Again(_POWER_POLL / 5)
        if self.seconds_until(self.node.deadline) <= 0:
            raise BmcError(f"The BMC at {self.bmc.address} did not reach {asked} within {timeout} s.")
        return Again(_POWER_POLL)

    def _wait_for_turn(self) -> float:
        """A rack that is switched on all at once can trip its breaker."""
        if not (interval := self.conf.conductor.power_on_interval):
            return 0
        turn = self.node.intent.get("power_on_at")
        if turn and (wait := self.seconds_until(datetime.fromisoformat(turn))) > -_TURN_LASTS:
            return max(wait, 0)
        with self.run.write() as conn:
            turn = gates.next_power_on(conn, interval)
            self.node = nodes.change(
                conn, self.node, intent=self.node.intent | {"power_on_at": turn.isoformat()}
            )
            return max(clock.seconds_until(conn, turn), 0)

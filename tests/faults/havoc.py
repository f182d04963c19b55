"""The faults. Each is done, left for a while, and then undone, as systemd or an operator would."""

import signal
import time
from collections import Counter

LEASE_TIME = 4


class Havoc:
    def __init__(self, rng, cluster, agents, database, broker):
        self._rng, self._cluster, self._agents = rng, cluster, agents
        self._database, self._broker = database, broker
        self.done = Counter()
        # Those of each service are never harmed in some runs, so that their memory can be compared.
        self.spared = set()

    def schedule(self, count):
        """Every kind comes once before any comes again."""
        once = [
            self.kill_service,
            self.freeze_service,
            self.kill_agent,
            self.freeze_agent,
            self.kill_database,
            self.freeze_database,
            self.kill_broker,
            self.freeze_broker,
        ]
        self._rng.shuffle(once)
        usual = [*once, *[self.kill_service] * 5, *[self.freeze_service, self.kill_agent] * 2]
        return (once + self._rng.choices(usual, k=count))[:count]

    def do(self, fault):
        began = time.monotonic()
        print(f"{time.strftime('%T')} {fault.__name__}: {fault() or ''} {time.monotonic() - began:.0f} s")
        self.done[fault.__name__] += 1

    def kill_service(self):
        chosen = self._rng.sample(self._targets(), self._rng.choice((1, 1, 2, 3)))
        for key in chosen:
            self._cluster.copies[key].kill()
        self._pause(2)
        for copy in [self._cluster.start(*key) for key in chosen]:
            copy.says("Serving")
        return chosen

    def freeze_service(self):
        key = self._rng.choice(self._targets())
        self._freeze(self._cluster.copies[key].process.send_signal)
        return key

    def kill_agent(self):
        (agent := self._rng.choice(self._agents)).daemon.kill()
        self._pause(2)
        agent.start()
        return agent.name

    def freeze_agent(self):
        self._freeze((agent := self._rng.choice(self._agents)).daemon.process.send_signal)
        return agent.name

    def kill_database(self):
        self._restart(self._database)

    def freeze_database(self):
        self._freeze(self._database.send)

    def kill_broker(self):
        self._restart(self._broker)

    def freeze_broker(self):
        self._freeze(self._broker.send)

    def _targets(self):
        return sorted(self._cluster.copies.keys() - self.spared)

    def _restart(self, server):
        server.kill()
        self._pause(3)
        server.start()

    def _freeze(self, send):
        """Often for longer than a lease."""
        send(signal.SIGSTOP)
        try:
            self._pause(2 * LEASE_TIME)
        finally:
            send(signal.SIGCONT)

    def _pause(self, most):
        time.sleep(self._rng.uniform(most / 4, most))

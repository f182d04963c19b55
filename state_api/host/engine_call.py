"""A call as the engine's process makes it. That has no credential, and asks the agent for what it needs."""

import json
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rackwright_common.atomic_files import write_atomically
from state_api.host import exact_json, protocol
from state_engine import calls, config
from state_engine.errors import PillarRefusal, Refusal
from state_engine.masking import Secrets
from state_engine.minion import Minion
from state_engine.report import Results


class Agent:
    """The engine's `Master`. Each question and answer is a line of JSON, and the first line is the order."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._questions, self._answers = os.fdopen(descriptor, "wb"), os.fdopen(os.dup(descriptor), "rb")
        self.order = json.loads(self._answers.readline())
        self._remembered: dict[str, dict[bytes, Any]] = {}  # By what was asked, then by the whole question.

    def facts(self) -> dict[str, Any]:
        return {**self.order["grains"], protocol.FACTS: json.loads(self._ask("facts"))}

    def note_custom_grains(self, grains: Mapping[str, Any]) -> None:
        self._ask("custom_grains", grains=protocol.storable(grains))

    def pillar(self, secrets: Secrets) -> dict[str, Any]:
        try:
            rendered = exact_json.loads(self._ask("pillar"))
        except Refusal as refusal:
            raise PillarRefusal(*refusal.messages) from None
        for secret in rendered["secrets"]:
            secrets.learn(secret)
        return dict(rendered["pillar"])

    def read_mine(self, function: str, target: str, matcher: str) -> dict[str, Any]:
        values = {}
        for host, text in self._ask("read_mine", function=function, target=target, matcher=matcher).items():
            with suppress(ValueError, TypeError, RecursionError):  # One host must not stop all the others.
                values[host] = exact_json.loads(text)
        return values

    def write_mine(self, entries: Mapping[str, Any], *, clear: bool = False) -> None:
        self._remembered |= {"read_mine": {}, "write_mine": {}}
        sent = {
            name: each and each | {"value": exact_json.dumps(each["value"])} for name, each in entries.items()
        }
        self._ask("write_mine", entries=sent, clear=clear)

    def _ask(self, what: str, **terms: Any) -> Any:
        question = json.dumps([what, terms]).encode() + b"\n"
        replies = self._remembered.setdefault(what, {})
        if question not in replies:
            replies[question] = self._exchange(question)
        if refusal := replies[question].get("refusal"):
            raise Refusal(refusal)
        return replies[question]["answer"]

    def _exchange(self, question: bytes) -> Any:
        with suppress(ConnectionError):
            self._questions.write(question)
            self._questions.flush()
            if line := self._answers.readline():
                return json.loads(line)
        raise KeyboardInterrupt  # The agent has gone.


def perform(agent: Agent) -> None:
    """The result goes straight to the journal, so that it outlasts an agent that has died meanwhile."""
    function, words, journal = agent.order["function"], agent.order["words"], Path(agent.order["journal"])
    folder, secrets, warnings = Path(agent.order["config_dir"]), Secrets(), []
    try:
        made = config.configured(folder, config.read_options(folder / "minion") | agent.order["options"])
        minion = Minion(made._replace(master=agent))
        secrets = minion.secrets
        if protocol.applies_states(function):
            warnings = _publish(minion)  # First, so that this host's own templates find it in the mine.
            words += [] if any(word.startswith("queue=") for word in words) else ["queue=True"]
        outcome = calls.perform(minion, function, words)
    except (Refusal, OSError, KeyboardInterrupt) as error:
        outcome = calls.ended_by(error)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if outcome.is_refusal and outcome.status == calls.INTERRUPTED:
        warnings += outcome.reply[1:]  # What the command had printed.
    result = _result(outcome, secrets) | {"warnings": secrets.mask(warnings)}
    write_atomically(journal, json.dumps(protocol.storable(result)))
    if "interrupted" not in result and any(each["changes"] for each in result.get("states", {}).values()):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            minion.reload("grains")
            _publish(minion)


def _publish(minion: Minion) -> list[str]:
    """Returns what went wrong, which is no reason to leave the states unapplied."""
    try:
        minion.functions["mine.update"]()
    except PillarRefusal:
        return []  # The run itself says so.
    except Refusal as refusal:
        return list(refusal.messages)
    return []


def _result(outcome: calls.Outcome, secrets: Secrets) -> dict[str, Any]:
    result: dict[str, Any] = {"retcode": outcome.status}
    if outcome.is_refusal:
        result["error"] = "\n".join(outcome.shown(secrets))
    else:
        result["states" if isinstance(outcome.reply, Results) else "returned"] = outcome.shown(secrets)
    was_cut_short = outcome.status == calls.INTERRUPTED and "returned" not in result
    return result | protocol.INTERRUPTED if was_cut_short else result

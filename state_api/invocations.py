"""What a job calls: a function, and its arguments as the words of Salt's command line."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.vault import Vault
from state_api.host.protocol import Step, applies_states
from state_engine import calls
from state_engine.errors import Refusal
from state_engine.masking import MASK, Secrets

_FROM_TOP = ("state.apply", "state.highstate", "state.test")
_NARROWING = {"mods", "exclude", "saltenv", "pillarenv"}
_CARRIED_OVER = ("saltenv=", "pillarenv=", "pillar=")


class Invocation(NamedTuple):
    function: str
    words: Sequence[str] = ()

    @classmethod
    def of(cls, vault: Vault, job: Row, step: int = Step.CALL) -> "Invocation":
        words = json.loads(vault.open(job.sealed_words)) if job.sealed_words else job.arguments
        if step != Step.CONVERGE:
            return cls(job.function, words)
        return cls(
            "state.apply",
            [each for each in words if applies_states(job.function) and each.startswith(_CARRIED_OVER)],
        )

    @property
    def is_highstate(self) -> bool:
        """Whether it covers all that the top files give a host."""
        positional, keywords = self.split()
        return self.function in _FROM_TOP and not (positional or _NARROWING & keywords.keys())

    def split(self) -> tuple[list[str], dict[str, Any]]:
        try:
            return calls.split(list(self.words))
        except Refusal as refusal:
            raise Invalid(f"arguments: {refusal}") from None

    def columns(self, vault: Vault) -> dict[str, Any]:
        positional, keywords = self.split()
        secrets, names = Secrets(), positional[:1] or [keywords.get("mods", "")]
        secrets.learn_from(keywords)
        secrets.learn_from(keywords.get("env"), secret=True)
        shown = [
            f"stdin={MASK}" if word.startswith("stdin=") else secrets.mask_text(word) for word in self.words
        ]
        return {
            "function": self.function,
            "arguments": shown,
            "sealed_words": vault.seal(json.dumps(self.words)) if shown != list(self.words) else None,
            "sls": [each for each in str(names[0]).split(",") if each]
            if self.function == "state.apply"
            else [],
            "test": self.is_test,
            "is_highstate": self.is_highstate,
        }

    @property
    def is_test(self) -> bool:
        return self.function == "state.test" or (
            applies_states(self.function) and self.split()[1].get("test") is True
        )

    @property
    def pillar_terms(self) -> dict[str, Any]:
        """These come from the job alone. A host that could set them could steer its pillar's templates."""
        keywords = self.split()[1] if self.function.startswith(("state.", "pillar.")) else {}
        kinds = {"pillar": dict, "pillarenv": str, "saltenv": str}
        return {key: keywords[key] for key, kind in kinds.items() if isinstance(keywords.get(key), kind)}

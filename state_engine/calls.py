"""Turns the words of a command line into a call of an execution function."""

import re
import sys
from contextlib import redirect_stdout
from inspect import Parameter, signature
from typing import Any, NamedTuple

from state_engine.errors import PillarRefusal, Refusal, choices
from state_engine.masking import Secrets
from state_engine.minion import Minion
from state_engine.report import Interrupted, Results, Shown
from state_engine.source import Source

_KEYWORD = re.compile(r"([^\W\d][\w.-]*)=(?!=)(.*)", re.DOTALL)
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
REFUSED, FAILED, NO_PILLAR, INTERRUPTED = 1, 2, 5, 130


class Outcome(NamedTuple):
    reply: Any
    status: int  # As with --retcode-passthrough.
    is_refusal: bool = False  # Then the reply is a list of messages.
    unmask: bool = False

    def shown(self, secrets: Secrets) -> Any:
        value = self.reply.data if isinstance(self.reply, Shown) else self.reply
        if self.unmask or not secrets:
            return value
        return value.masked(secrets.mask) if isinstance(value, Results) else secrets.mask(value)


def _value(text: str) -> Any:
    """As YAML, but only where the text plainly is a number, a truth value, a list, a mapping or quoted."""
    if text.lower() in _WORDS or text == "None":
        return _WORDS.get(text.lower())
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d*[1-9])?", text):
        return float(text) if "." in text else int(text)
    if text[:1] + text[-1:] not in ("{}", "[]", '""', "''"):
        return text
    from state_engine.render.yaml_reader import read_yaml

    try:
        return read_yaml(Source("argument", text))
    except Refusal:
        return text


def split(words: list[str]) -> tuple[list[Any], dict[str, Any]]:
    arguments, keywords = [], {}
    for word in words:
        if not (keyword := _KEYWORD.fullmatch(word)):
            arguments.append(word)
        elif keyword[1] in keywords:
            raise Refusal(f"The argument {keyword[1]!r} is given twice.")
        else:
            keywords[keyword[1]] = _value(keyword[2])
    return arguments, keywords


def call(minion: Minion, name: str, words: list[str], keywords: dict[str, Any]) -> Any:
    if name not in minion.functions:
        raise Refusal(minion.functions.explain_absence(name))
    function = minion.functions[name]
    # The name of an SLS and a command are text, also when they read `no` or `[ -d /x ]`.
    arguments = words if name.startswith(("state.", "cmd.")) else [_value(each) for each in words]
    if name.startswith("cmd.") and name[4:].startswith(("run", "retcode")):
        keywords = {"python_shell": True, **keywords}
    accepted = signature(function)
    try:
        accepted.bind(*arguments, **keywords)
    except TypeError as error:
        named = [key for key, each in accepted.parameters.items() if each.kind is not Parameter.VAR_KEYWORD]
        hint = " Join SLS names with commas." if name.startswith("state.") and "mods" in named else ""
        if unknown := [key for key in keywords if "unexpected" in str(error) and key not in named]:
            hint = choices(unknown[0], named) if named else ""
        if name.startswith("cmd.") and not arguments and "cmd" not in keywords:
            hint = " Give a command that begins with NAME=VALUE as cmd='NAME=VALUE ...'."
        raise Refusal(f"{name} cannot take these arguments: {error}.{hint}") from None
    try:
        return function(*arguments, **keywords)
    except Refusal:
        raise
    except (Exception, SystemExit) as error:  # It may be the user's code.
        from state_engine.custom import explain_python

        raise Refusal(explain_python(f"{name} failed", error)) from None


def perform(minion: Minion, name: str, words: list[str]) -> Outcome:
    """However the call ends. SIGTERM should raise KeyboardInterrupt meanwhile."""
    try:
        arguments, keywords = split(words)
        unmask = keywords.pop("unmask", False) is True
        # Whatever a plug-in prints must stay out of the JSON.
        with redirect_stdout(sys.stderr):
            reply = call(minion, name, arguments, keywords)
    except (Refusal, OSError, KeyboardInterrupt) as error:
        return ended_by(error)
    status = FAILED if isinstance(reply, Results) and reply.failed else minion.context.get("retcode", 0)
    return Outcome(reply, status, unmask=unmask)


def ended_by(error: Refusal | OSError | KeyboardInterrupt) -> Outcome:
    if isinstance(error, Interrupted):
        return Outcome(error.so_far, INTERRUPTED)
    if isinstance(error, KeyboardInterrupt):
        return Outcome(["The call was interrupted.", *getattr(error, "__notes__", ())], INTERRUPTED, True)
    messages = list(error.messages) if isinstance(error, Refusal) else [str(error)]
    return Outcome(messages, NO_PILLAR if isinstance(error, PillarRefusal) else REFUSED, True)

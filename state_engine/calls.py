"""Turns the words of a command line into a call of an execution function."""

import re
from inspect import Parameter, signature
from typing import Any

from state_engine.errors import Refusal, choices
from state_engine.minion import Minion
from state_engine.source import Source

_KEYWORD = re.compile(r"([^\W\d][\w.-]*)=(?!=)(.*)", re.DOTALL)
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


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
        raise Refusal(f"{name} cannot take these arguments: {error}.{hint}") from None
    try:
        return function(*arguments, **keywords)
    except Refusal:
        raise
    except (Exception, SystemExit) as error:  # It may be the user's code.
        from state_engine.custom import explain_python

        raise Refusal(explain_python(f"{name} failed", error)) from None

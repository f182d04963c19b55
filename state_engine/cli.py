"""`rackwright-call`: salt-call's flags, output and exit codes."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from state_engine import calls
from state_engine.config import DEFAULT_FOLDER, load_config
from state_engine.errors import Refusal
from state_engine.masking import Secrets
from state_engine.minion import Minion
from state_engine.report import STATUSES, Results, Shown, format_results, format_value, harmless

_LEVELS = ("all", "garbage", "trace", "debug", "profile", "info", "warning", "error", "critical", "quiet")
# For each --state-output, the states that get only one line.
_BRIEF = {"full": (), "changes": STATUSES[:1], "mixed": STATUSES[:3], "terse": STATUSES}


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(argv)
    # As an exception, SIGTERM also ends the running command and removes a half-written file.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    secrets, opts = Secrets(), dict[str, Any]()
    try:
        minion = _minion(options)
        secrets, opts = minion.secrets, minion.opts
        outcome = calls.perform(minion, options.function, options.arguments)
    except (Refusal, OSError, KeyboardInterrupt) as error:
        outcome = calls.ended_by(error)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if isinstance(outcome.reply, Shown) and options.out == "json":
        outcome = outcome._replace(unmask=True)
    status = outcome.status
    if not _write(_format(outcome, secrets, options, opts), options.out_file):
        status = status or calls.REFUSED
    return status if options.retcode_passthrough or status == calls.INTERRUPTED else min(abs(status), 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rackwright-call", description="Apply Salt SLS trees to this machine.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--local", action="store_true", help="use the local file roots; needed unless file_client is local")
    add("-c", "--config-dir", type=Path, metavar="DIR", help=f"holds the file 'minion' ({DEFAULT_FOLDER})")
    add("--file-root", type=Path, metavar="DIR", help="use this tree as the only file root")
    add("--pillar-root", type=Path, metavar="DIR", help="use this tree as the only pillar root")
    add("--id", help="the name that the top file matches (the host name)")
    add("-l", "--log-level", choices=_LEVELS, metavar="LEVEL", help="debug, info, warning, error or quiet")
    add(
        "--out",
        "--output",
        choices=("highstate", "nested", "json", "yaml", "txt", "quiet"),
        default="highstate",
    )
    add("--out-indent", "--output-indent", type=int, default=4, metavar="N", help="below 0, JSON is one line")
    add("--out-file", "--output-file", type=Path, metavar="FILE", help="write the output there")
    add("--state-output", "--state_output", choices=_BRIEF, help="which states get more than one line")
    add("--state-verbose", "--state_verbose", metavar="BOOL", help="False hides the unchanged states")
    add(
        "--retcode-passthrough",
        action="store_true",
        help="exit with 2 if a state fails, 5 if the pillar does",
    )
    add(
        "--no-color",
        "--no-colour",
        "--force-color",
        "--force-colour",
        action="store_true",
        help=argparse.SUPPRESS,
    )
    add("function", help="such as state.apply or grains.items; sys.list_functions lists them")
    add("arguments", nargs="*", default=[], help="such as SLS names joined by commas, and test=True")
    return parser


def _minion(options: argparse.Namespace) -> Minion:
    given = {key: getattr(options, key) for key in ("id", "log_level", "state_output", "state_verbose")}
    for kind in ("file", "pillar"):
        if root := getattr(options, f"{kind}_root"):
            if not root.is_dir():
                raise Refusal(f"{root}: The {kind} root does not exist.")
            given[f"{kind}_roots"] = {"base": [str(root.absolute())]}
    config = load_config(
        options.config_dir, {key: value for key, value in given.items() if value is not None}
    )
    if not (options.local or options.file_root or config.options["file_client"] == "local"):
        raise Refusal("rackwright-call cannot use a Salt master. Add --local, or set 'file_client: local'.")
    config.options["file_client"] = "local"
    return Minion(config)


def _format(
    outcome: calls.Outcome, secrets: Secrets, options: argparse.Namespace, opts: dict[str, Any]
) -> str:
    value = outcome.shown(secrets)
    if options.out == "json":
        indent = options.out_indent if options.out_indent >= 0 else None
        return _json({"local": value}, indent)
    if options.out == "yaml":
        from state_engine.render.serializers import dump_yaml

        return dump_yaml(json.loads(_json({"local": value}, None)), default_flow_style=False)
    if options.out == "txt":
        return "\n".join(f"local: {line}" for line in harmless(str(value)).split("\n"))
    if options.out == "quiet":
        return ""
    if not isinstance(outcome.reply, Results) or options.out == "nested":
        return format_value(value)
    changes_only = str(opts["state_verbose"]).lower() == "false"
    brief = _BRIEF.get(opts["state_output"].removesuffix("_id"), ())
    return format_results(value, changes_only=changes_only, brief=brief)


def _json(value: Any, indent: int | None) -> str:
    try:
        return json.dumps(value, indent=indent, default=str)
    except TypeError:  # Users' code may return keys such as tuples.
        return json.dumps(_with_text_keys(value), indent=indent, default=str)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return [_with_text_keys(item) for item in value] if isinstance(value, list | tuple) else value


def _write(text: str, path: Path | None) -> bool:
    """Whether the text went where it should."""
    encoding = sys.stdout.encoding
    try:
        if path:
            path.write_text(f"{text}\n", errors="backslashreplace")
        elif text:
            print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # Python flushes again at exit, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        if not path:
            raise
        # The run has happened, so its results must not be lost.
        print(f"{path} cannot be written: {error.strerror}.", file=sys.stderr)
        _write(text, None)
        return False
    return True

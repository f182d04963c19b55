"""`rackwright-call`: salt-call's flags, output and exit codes."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from state_engine.config import DEFAULT_FOLDER, Config, load_config
from state_engine.errors import Refusal
from state_engine.functions import FUNCTIONS, Reply, call
from state_engine.report import format_results, format_value

_REFUSED = 1
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(argv)
    # As an exception, SIGTERM also ends the running command and removes a half-written file.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Whatever a plug-in prints must stay out of the JSON.
        with redirect_stdout(sys.stderr):
            reply = call(_configure(options), options.function, options.arguments)
        status = (2 if options.retcode_passthrough else 1) if reply.failed else 0
    except Refusal as refusal:
        reply, status = Reply(list(refusal.messages)), _REFUSED
    except OSError as error:
        reply, status = Reply([str(error)]), _REFUSED
    except KeyboardInterrupt:
        reply, status = Reply(["The run was interrupted; some states may have been applied."]), _INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)
    _write(_format(reply, options.out))
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rackwright-call", description="Apply Salt SLS trees to this machine.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--local", action="store_true", help="use the local file roots; needed unless file_client is local")
    add("-c", "--config-dir", type=Path, metavar="DIR", help=f"holds the file 'minion' ({DEFAULT_FOLDER})")
    add("--file-root", type=Path, metavar="DIR", help="use this tree as the only file root")
    add("--id", help="the name that the top file matches (the host name)")
    add(
        "--out", "--output", choices=("highstate", "json"), default="highstate", help="the form of the output"
    )
    add("--retcode-passthrough", action="store_true", help="exit with 2, not 1, if a state fails")
    add("function", help=", ".join(FUNCTIONS))
    add("arguments", nargs="*", default=[], help="SLS names joined by commas; test=True; queue=True")
    return parser


def _configure(options: argparse.Namespace) -> Config:
    config = load_config(options.config_dir)
    if not (options.local or config.local):
        raise Refusal("rackwright-call cannot use a Salt master. Add --local, or set 'file_client: local'.")
    return config._replace(
        id=options.id or config.id,
        file_roots={"base": [options.file_root]} if options.file_root else config.file_roots,
    )


def _format(reply: Reply, form: str) -> str:
    if form == "json":
        return json.dumps({"local": reply.value}, indent=4, default=str)
    return format_results(reply.value) if reply.holds_results else format_value(reply.value)


def _write(text: str) -> None:
    encoding = sys.stdout.encoding
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # Python flushes again at exit, and would complain about the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

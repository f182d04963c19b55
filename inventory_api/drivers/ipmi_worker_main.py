"""The program of the IPMI workers. Each reads a login and then requests, as lines of JSON, from a socket."""

import json
import logging
import os
import signal
import socket
from contextlib import suppress
from typing import Any

from pyghmi.ipmi import command, fru


def _fork_for_each_socket() -> None:
    control = socket.socket(fileno=0)
    logging.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            try:
                control.close()
                _converse(socket.socket(fileno=descriptors[0]))
            finally:
                os._exit(0)
        os.close(descriptors[0])


def _converse(server: socket.socket) -> None:
    lines, bmc = server.makefile("rb"), None
    login = json.loads(lines.readline())
    signal.setitimer(signal.ITIMER_REAL, max(login["seconds"], 0.001))  # The signal ends the process.
    with suppress(OSError):
        for line in lines:
            try:
                bmc = bmc or _log_in(login)
                reply = _answer(bmc, login, json.loads(line))
            except Exception as error:  # A BMC that breaks the protocol can make pyghmi raise anything.
                reply = {"failure": getattr(error, "strerror", None) or str(error)}
            server.sendall(json.dumps(reply).encode() + b"\n")
    if bmc:
        bmc.ipmi_session.logout()


def _log_in(login: dict[str, Any]) -> Any:
    return command.Command(
        bmc=login["ipmi_address"],
        port=login["ipmi_port"],
        userid=login["ipmi_username"].encode(),
        password=login["ipmi_password"].encode(),
        kg=bytes.fromhex(login["ipmi_hex_kg_key"]) or None,
        privlevel=login["privilege"],
    )


def _answer(bmc: Any, login: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    if "identify" not in request:
        reply = bmc.raw_command(**request)
        return {
            "data": list(reply.get("data", ())),
            "code": reply.get("code", 0),
            "refusal": reply.get("error"),
        }
    serial = None
    with suppress(Exception):  # Many BMCs have no FRU data, or broken data.
        serial = fru.FRU(ipmicmd=bmc).info["Serial Number"]
    addresses = [entry[4][0] for entry in socket.getaddrinfo(login["ipmi_address"], None)]
    return {"serial": serial if isinstance(serial, str) else None, "addresses": addresses}


if __name__ == "__main__":
    _fork_for_each_socket()

"""HAProxy in front of the services, with the settings that the manual gives."""

import re
import shutil

import pytest

from tests.harness.commands import ROOT

SAMPLE = ROOT / "etc/haproxy.cfg"


def program():
    if not (path := shutil.which("haproxy", path="/usr/sbin:/usr/bin:/usr/local/sbin")):
        pytest.skip("haproxy is not installed.")
    return path


def settings(bind, ports):
    """The sample with other addresses. `ports` has those of each service's copies."""

    def servers(found):
        name = found["name"]
        copies = (f"    server s{port} 127.0.0.1:{port}\n" for port in ports[name])
        return f"backend {name}\n{found['rest']}{''.join(copies)}"

    text = re.sub(r"(?m)^    bind .*\n(    bind .*\n)*", f"    bind {bind}\n", SAMPLE.read_text())
    text = re.sub(r"backend (?P<name>\w+)\n(?P<rest>(    (?!server).*\n)*)(    server .*\n)+", servers, text)
    return re.sub(r"(?m)^    (user|group|log) .*\n", "", text)

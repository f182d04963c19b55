"""apt keys from a key server. The keys are gpg's own; the server and Launchpad are stand-ins."""

import json
import subprocess

import pytest

from state_engine.states import pkgrepo
from state_engine.system import key_servers

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """By fingerprint, and all of them in armour."""
    home = tmp_path_factory.mktemp("gpg")

    def gpg(*words):
        return subprocess.check_output(["gpg", "--homedir", home, "--batch", "--quiet", *words])

    for kind in ("ed25519", "rsa2048"):
        gpg("--passphrase", "", "--quick-generate-key", f"{kind}@example.org", kind)
    subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)
    lines = gpg("--list-keys", "--with-colons").decode().splitlines()
    prints = [line.split(":")[9] for line in lines if line.startswith("fpr")]
    return {each: gpg("--export", each) for each in prints}, gpg("--export", "--armor").decode()


@pytest.fixture
def apt(lab, keys, monkeypatch):
    monkeypatch.setattr(pkgrepo, "_APT", f"{lab.work}/sources.list")
    monkeypatch.setattr(pkgrepo, "_TRUSTED", f"{lab.work}/trusted")
    lab.write("web/pks/lookup", keys[1])
    return lab.work


@pytest.mark.parametrize(("which", "digits"), [(0, 40), (1, 16), (1, 8)])
def test_only_the_named_key_is_trusted_and_it_is_fetched_once(lab, web, apt, keys, which, digits):
    fingerprint, key = list(keys[0].items())[which]
    source = {"name": "deb https://example.org/apt stable main", "keyid": f"0x{fingerprint[-digits:]}"}
    runs = [lab.one("pkgrepo.managed", **source, keyserver=web.url.replace("http", "hkp")) for _ in "12"]
    assert [(each["result"], bool(each["changes"])) for each in runs] == [(True, True), (True, False)]
    assert [each.read_bytes() for each in apt.glob("trusted/*")] == [key]
    assert web.asked == [f"/pks/lookup?op=get&options=mr&search=0x{fingerprint[-digits:]}"]
    lab.one("pkgrepo.absent", **source)
    assert ((apt / "sources.list").read_text(), list(apt.glob("trusted/*"))) == ("", [])


def test_another_key_is_refused(lab, web, apt):
    result = lab.one("pkgrepo.managed", name="deb https://a.example b c", keyid="A" * 16, keyserver=web.url)
    assert "answered without the key" in result["comment"]
    assert not list(apt.iterdir())


@pytest.mark.parametrize("source", [{"name": "ppa:ada/tools"}, {"name": "tools", "ppa": "ada/tools"}])
def test_a_ppa_is_signed_by_the_key_that_launchpad_names(lab, web, apt, keys, monkeypatch, source):
    fingerprint, key = next(iter(keys[0].items()))
    lab.write("web/~ada/+archive/tools", json.dumps({"signing_key_fingerprint": fingerprint}))
    monkeypatch.setattr(key_servers, "LAUNCHPAD", web.url)
    runs = [lab.one("pkgrepo.managed", **source, dist="noble", keyserver=web.url) for _ in "12"]
    assert ([bool(each["changes"]) for each in runs], len(web.asked)) == ([True, False], 2)
    line = "deb https://ppa.launchpadcontent.net/ada/tools/ubuntu noble main\n"
    assert (apt / "sources.list.d/ada-ubuntu-tools-noble.list").read_text() == line
    assert [each.read_bytes() for each in apt.glob("trusted/*")] == [key]
    lab.one("pkgrepo.absent", **source, dist="noble", keyid_ppa=True)
    assert not list(apt.glob("*/*"))

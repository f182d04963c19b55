import pytest

from rackwright_common.errors import SetupError
from rackwright_common.vault import Vault


def test_a_secret_opens_only_with_its_key(tmp_path):
    sealed = Vault(tmp_path / "a.key").seal("pässword")
    assert Vault(tmp_path / "a.key").open(sealed) == "pässword"
    assert (tmp_path / "a.key").stat().st_mode & 0o777 == 0o600
    (other := Vault(tmp_path / "b.key")).seal("x")
    with pytest.raises(SetupError, match=r"not in .*b\.key"):
        other.open(sealed)

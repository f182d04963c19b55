import sqlalchemy as sa

from rackwright_common import tables
from rackwright_common.auth import passwords, users
from rackwright_common.db import clock
from tests.harness.api import Http, User, sign_in_body
from tests.harness.site import PASSWORD

TOKENS = "/identity/v3/auth/tokens"
FLAVORS = "/compute/v2.1/flavors"


def change_user(site, name, action, *arguments):
    with site.runtime.db.write() as conn:
        action(conn, users.get(conn, name), *arguments)


def test_a_project_token_has_implied_roles_and_a_catalog_that_works(site):
    site.add_user("ada", "manager", "lab")
    scope = {"project": {"name": "lab", "domain": {"id": "default"}}}
    token = site.anyone.post(TOKENS, sign_in_body("ada", PASSWORD, scope), expect=201)["token"]
    assert (token["project"]["name"], "system" in token) == ("lab", False)
    assert [role["name"] for role in token["roles"]] == ["manager", "member", "reader"]
    urls = {entry["type"]: entry["endpoints"][0]["url"] for entry in token["catalog"]}
    assert len(urls) == 8
    assert urls["compute"] == f"{site.url}/compute/v2.1"
    for url in urls.values():
        site.anyone.get(url)


def test_a_scope_is_given_only_where_the_user_has_a_role(site):
    site.add_user("ada", "reader", None)
    token = site.anyone.post(TOKENS, sign_in_body("ada", PASSWORD, {"system": {"all": True}}))["token"]
    assert (token["system"], "project" in token) == ({"all": True}, False)
    assert "no role in the project admin" in site.anyone.refusal(
        401, "POST", TOKENS, sign_in_body("ada", PASSWORD, {"project": {"name": "admin"}})
    )
    site.add_user("bob", "member", "lab")
    site.anyone.post(TOKENS, sign_in_body("bob", PASSWORD, {"system": {"all": True}}), expect=401)


def test_a_token_can_be_exchanged_for_another_scope_but_not_for_more_time(site, admin):
    first = admin.get(TOKENS, headers={"X-Subject-Token": admin.token})["token"]
    site.conf.set_override("expiration", 99999, group="token")
    body = {
        "auth": {
            "identity": {"methods": ["token"], "token": {"id": admin.token}},
            "scope": {"system": {"all": True}},
        }
    }
    second = site.anyone.post(TOKENS, body)["token"]
    assert (second["system"], second["expires_at"]) == ({"all": True}, first["expires_at"])


def test_a_wrong_password_and_an_unknown_user_look_the_same(site):
    site.add_user("ada", "member", "lab")
    replies = {
        site.anyone.refusal(401, "POST", TOKENS, sign_in_body(name, "wrong")) for name in ("ada", "nobody")
    }
    assert len(replies) == 1
    assert "the password was wrong" in site.admin.story("ada")


def test_failures_are_throttled_for_that_user_until_the_wait_ends(site):
    site.add_user("ada", "member", "lab")
    for _ in range(5):
        site.anyone.post(TOKENS, sign_in_body("ada", "wrong"), expect=401)
    reply = site.anyone.request("POST", TOKENS, sign_in_body("ada", PASSWORD), expect=429)
    assert 0 < int(reply.headers["Retry-After"]) <= 60
    assert site.admin.token
    with site.runtime.db.write() as conn:
        conn.execute(tables.sign_in_failures.update().values(forget_at=clock.after(conn, -1)))
    site.anyone.post(TOKENS, sign_in_body("ada", "wrong"), expect=401)  # The count starts again.
    User.sign_in(site.url, "ada", PASSWORD)


def test_guessing_across_many_names_is_throttled_too(start_site):
    site = start_site("[security_compliance]\nlockout_failure_attempts = 1\n")
    codes = [
        site.anyone.request("POST", TOKENS, sign_in_body(f"u{n}", "x"), expect="any").status_code
        for n in range(11)
    ]
    assert codes == [401] * 10 + [429]


def test_a_token_ends_with_its_time_its_role_its_password_or_its_user(site):
    endings = {
        "unroled": (users.revoke, "member", "lab"),
        "repassworded": (users.set_password, passwords.hashed("another one", 1)),
        "disabled": (users.set_enabled, False),
        "deleted": (users.delete,),
    }
    for name, ending in endings.items():
        user = site.add_user(name, "member", "lab")
        user.get(FLAVORS)
        change_user(site, name, *ending)
        user.get(FLAVORS, expect=401)
        site.anyone.post(TOKENS, sign_in_body(name, PASSWORD), expect=401)
    site.admin.get(FLAVORS)
    with site.runtime.db.write() as conn:
        conn.execute(tables.tokens.update().values(expires_at=clock.after(conn, -1)))
    assert "expired" in site.admin.refusal(401, "GET", FLAVORS)


def test_users_revoke_their_own_tokens_and_only_admins_those_of_others(site):
    ada, bob = site.add_user("ada", "member", "lab"), site.add_user("bob", "member", "lab")
    ada.delete(TOKENS, headers={"X-Subject-Token": bob.token}, expect=403)
    ada.delete(TOKENS, headers={"X-Subject-Token": ada.token}, expect=204)
    site.admin.delete(TOKENS, headers={"X-Subject-Token": bob.token}, expect=204)
    assert [user.request("GET", FLAVORS, expect="any").status_code for user in (ada, bob)] == [401, 401]


def test_no_secret_is_stored_or_logged(site, admin, caplog):
    caplog.set_level("INFO")
    ada, join_token, host = site.add_user("ada", "member", "lab"), admin.join_token(), admin.add_host("h")
    admin.enrol("n", {"redfish_address": "127.0.0.1", "redfish_password": "bmc-secret"})
    Http(site.url, ada.token).get("/baremetal/v1/nodes", expect=403)
    with site.runtime.db.read() as conn:
        stored = str([conn.execute(sa.select(table)).all() for table in tables.metadata.tables.values()])
    assert "scrypt$" in stored
    for secret in (PASSWORD, ada.token, join_token, host.token, "bmc-secret"):
        assert secret not in stored + caplog.text


def test_the_same_password_hashes_differently_and_however_its_accents_were_typed():
    first, second = (passwords.hashed("caf\u00e9 au lait", 1) for _ in range(2))
    assert first != second
    assert passwords.matches("cafe\u0301 au lait", first)
    assert not passwords.matches("cafe au lait", first)

"""auth_strategy = keystone: users' tokens are checked by keystonemiddleware. Hosts keep their credentials."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from oslo_config import cfg

from rackwright_common.auth.caller import Caller, with_implied
from rackwright_common.errors import Forbidden, SetupError, Unauthorized, Unavailable
from rackwright_common.runtime import Runtime

SECTION = "keystone_authtoken"
_PASSED_ON = "x-auth-token", "x-service-token"


def is_on(conf: cfg.ConfigOpts) -> bool:
    return bool(conf.auth_strategy == "keystone")


def refuse_if_on(conf: cfg.ConfigOpts) -> None:
    if is_on(conf):
        raise Forbidden(f"Users sign in at Keystone here. Set auth_url to {address(conf)}.")


class Keystone:
    def __init__(self, runtime: Runtime) -> None:
        self._conf = conf = runtime.conf
        try:
            with warnings.catch_warnings(action="ignore"):
                from keystonemiddleware import auth_token
        except ImportError:
            raise SetupError(
                "keystonemiddleware is missing. Install Rackwright with its [keystone] extra."
            ) from None
        try:
            own = {"oslo_config_config": conf, "delay_auth_decision": False, "include_service_catalog": False}
            self._middleware = auth_token.AuthProtocol(_accept, own)
        except Exception as error:  # oslo.config, keystoneauth and stevedore each raise their own.
            hint = " Write $$ for a dollar sign." if isinstance(error, cfg.NoSuchOptError) else f" {error}"
            raise SetupError(f"[{SECTION}] cannot be used.{hint}") from None
        if not (conf[SECTION].auth_type or conf[SECTION].auth_section):
            raise SetupError(
                f"auth_strategy keystone needs [{SECTION}] auth_type, auth_url and a service user."
            )

    def identify(self, headers: Mapping[str, str], request_line: str) -> Caller:
        """Only the tokens are passed on, so no header of the client's can pose as the middleware's answer."""
        from keystoneauth1 import exceptions
        from webob import Request

        request = Request.blank("/", headers={name: headers[name] for name in _PASSED_ON if name in headers})
        request.method, _, request.path_info = request_line.encode().decode("latin-1").partition(" ")
        try:
            status = request.get_response(self._middleware, catch_exc_info=True).status_code
        except exceptions.ClientException:
            status = 503
        if status == 401:
            raise Unauthorized(
                "Keystone does not know the token, or it has expired. Sign in again.",
                headers={"WWW-Authenticate": f'Keystone uri="{address(self._conf)}"'},
            )
        if status != 200:
            raise Unavailable(
                f"The token cannot be checked: Keystone is away, or refuses the user in [{SECTION}].",
                headers={"Retry-After": "5"},
            )
        checked = request.environ["keystone.token_auth"]
        user, service = checked.user, checked.service
        return Caller(
            name=user.username,
            user_id=user.user_id,
            project_id=user.project_id,
            system=bool(user.system_scoped),
            roles=_roles(user),
            service_roles=_roles(service) if service else frozenset(),
        )

    def own_token(self) -> str:
        """That of the service user. Raises keystoneauth's errors."""
        from keystoneauth1 import loading, session

        settings = self._conf[SECTION]
        auth = loading.load_auth_from_conf_options(self._conf, SECTION)
        trusted = not settings.insecure and (settings.cafile or True)
        return str(session.Session(auth, verify=trusted, timeout=10).get_token())


def _roles(token: Any) -> frozenset[str]:
    return with_implied({name.lower() for name in token.role_names})


def address(conf: cfg.ConfigOpts) -> str:
    settings = conf[SECTION]
    return str(settings.www_authenticate_uri or settings.get("auth_url"))


def _accept(_environ: object, start_response: Callable[..., object]) -> list[bytes]:
    start_response("200 OK", [])
    return []

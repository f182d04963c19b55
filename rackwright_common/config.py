"""Options that all services share."""

import ipaddress
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from oslo_config import cfg, types

from rackwright_common import SERVICE_NAMES

OptionGroups = dict[str, list[cfg.Opt]]


class Parsed(types.ConfigType[object]):
    """An option's value, read by a function that raises ValueError."""

    def __init__(self, parse: Callable[[str], object], kind: str) -> None:
        super().__init__(type_name=f"{kind} value")
        self._parse = parse

    def __call__(self, value: object) -> object:
        return self._parse(value) if isinstance(value, str) else value

    def _formatter(self, value: object) -> str:
        return str(value)


def network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(text, strict=False)


def _secret_url(text: str) -> str:
    if text and not ((parts := urlsplit(text)).scheme in ("http", "https") and parts.hostname):
        raise ValueError("it must begin with http:// or https:// and a host.")
    return text


def _token(text: str) -> str:
    if text and not (len(text) >= 16 and text.isascii() and text.isprintable() and " " not in text):
        raise ValueError("it needs at least 16 ASCII characters, and no space.")
    return text


NETWORKS = types.List(Parsed(network, "network"))


@dataclass(frozen=True)
class Predecessors:
    """What becomes of the options in the files of the tools that this replaces. Keys are "[section] name"."""

    renamed: Mapping[str, tuple[str, str]]
    retired: Mapping[str, str]  # Why each does not apply. A key may end in "=value", and may hold a *.

    def __or__(self, other: "Predecessors") -> "Predecessors":
        return Predecessors({**self.renamed, **other.renamed}, {**self.retired, **other.retired})

    def why_retired(self, key: str, value: str) -> str | None:
        names = key.replace("[", "<"), f"{key}={value}".replace("[", "<")
        for pattern, reason in self.retired.items():
            if fnmatchcase(names["=" in pattern], pattern.replace("[", "<")):
                return reason
        return None


OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.StrOpt(
            "state_path",
            sample_default="/var/lib/rackwright",
            help="The state folder: keys, clouds.yaml and the SQLite database. For users other than root "
            "the default is ~/.local/state/rackwright.",
        ),
        cfg.BoolOpt("debug", default=False, help="Log at debug level."),
        cfg.StrOpt("log_file", help="Log to this file instead of standard error."),
        cfg.BoolOpt("use_json", default=False, help="Log one JSON object a line."),
        cfg.StrOpt(
            "auth_strategy",
            default="local",
            choices=[
                ("local", "Users sign in at the portal."),
                ("keystone", "Users sign in at the Keystone in [keystone_authtoken]."),
                ("noauth2", "For test suites: any token is believed. Serves loopback only."),
            ],
            help="How callers are identified.",
        ),
    ],
    "database": [
        cfg.StrOpt(
            "connection",
            secret=True,
            help="The database's URL: sqlite:///PATH, postgresql://USER:PASSWORD@HOST/NAME or "
            "mysql://USER:PASSWORD@HOST/NAME. The default is rackwright.db in the state folder.",
        ),
        cfg.IntOpt("max_pool_size", default=10, min=1, help="Connections that each process keeps open."),
        cfg.IntOpt("max_overflow", default=20, min=0, help="Further connections that it opens under load."),
    ],
    "api": [
        cfg.IntOpt("max_limit", default=1000, min=1, help="The most items on one page of a list."),
        cfg.IntOpt("threads", default=8, min=1, help="Requests that each API works on at once."),
        cfg.IntOpt(
            "body_timeout", default=30, min=1, help="Seconds that a client has to send a request's body."
        ),
    ],
    "endpoints": [
        cfg.URIOpt(
            name,
            schemes=["http", "https"],
            help=f"The root URL of the {name} service in the catalog. By default it is beside the portal: "
            "under its prefix if the portal's URL ends in /identity, and otherwise on its own port.",
        )
        for name in SERVICE_NAMES
    ],
    "ssl": [
        cfg.StrOpt(
            "cert_file",
            help="The certificate to present, in PEM, followed by any intermediate ones. It is read again "
            "when it changes. Without it, certificates come from a private CA that is made at first need.",
        ),
        cfg.StrOpt("key_file", help="Its private key, unless that is in cert_file too."),
        cfg.StrOpt(
            "ca_file",
            help="The CA behind cert_file, which join tokens then pin. Leave it out for a public CA.",
        ),
        cfg.StrOpt(
            "proxy_ca_file",
            help="Where a reverse proxy ends TLS: the CA behind its certificate, which join tokens then pin, "
            "or the word 'system' for a public CA.",
        ),
        cfg.ListOpt(
            "names",
            default=[],
            help="Names and addresses for the private CA's certificates, beyond this machine's own and "
            "those in [endpoints].",
        ),
        cfg.BoolOpt(
            "allow_plain_http",
            default=False,
            help="Take passwords, tokens and hosts' credentials without TLS from other machines too.",
        ),
    ],
    "token": [cfg.IntOpt("expiration", default=3600, min=1, help="Seconds that a token is valid.")],
    "identity": [
        cfg.IntOpt(
            "password_hash_rounds",
            default=5,
            min=1,
            max=100,
            help="Passes of scrypt, 16 MiB each, for newly set passwords.",
        ),
    ],
    "security_compliance": [
        cfg.IntOpt(
            "lockout_failure_attempts",
            default=5,
            min=1,
            help="Wrong passwords for one user from one address before that pair must wait. An address "
            "may fail ten times as often over all users.",
        ),
        cfg.IntOpt("lockout_duration", default=60, min=1, help="Seconds of that wait."),
    ],
    "reconciler": [
        cfg.FloatOpt(
            "poll_interval",
            default=2.0,
            min=0.01,
            help="Seconds between looks at the database for work whose wake-up message was lost.",
        ),
        cfg.FloatOpt(
            "lease_time",
            default=15.0,
            min=0.1,
            help="Seconds after which a silent worker's task passes to another.",
        ),
    ],
    "events": [cfg.IntOpt("retention_days", default=90, min=1, help="Days that an event is kept.")],
    "oslo_middleware": [
        cfg.BoolOpt(
            "enable_proxy_headers_parsing",
            default=False,
            help="Believe X-Forwarded-For, -Proto, -Host, -Port and -Prefix from trusted_proxies.",
        ),
        cfg.Opt(
            "trusted_proxies",
            type=NETWORKS,
            default=["127.0.0.1", "::1"],
            help="The addresses or networks of the reverse proxies.",
        ),
    ],
    "metrics": [
        cfg.Opt(
            "token",
            type=Parsed(_token, "string"),
            secret=True,
            help="A bearer token that reads /metrics and nothing else.",
        ),
    ],
    "alerts": [
        cfg.Opt(
            "webhook_url",
            type=Parsed(_secret_url, "URL"),
            secret=True,
            help="Where to post the events that need a person. Slack and Mattermost take the form.",
        ),
        cfg.StrOpt("webhook_token", secret=True, help="Sent to it as a bearer token."),
        cfg.StrOpt(
            "cafile",
            help="The CA to check it with, if not a public one. A relative path starts at the "
            "last config file's folder.",
        ),
        cfg.ListOpt(
            "events",
            default=[
                "host.down",
                "host.differs",
                "host.device_quarantined",
                "host.device_missing",
                "host.device_error",
                "job.stopped",
                "job.rollout_failed",
                "node.power:error",
                "node.not_deployed",
                "node.not_joined",
            ],
            help="Which they are, each as KIND.ACTION or KIND.ACTION:LEVEL. A * matches anything.",
        ),
    ],
}

# The libraries register these themselves, so they are here only for the sample and the spelling check.
LIBRARY_OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.StrOpt(
            "transport_url",
            secret=True,
            help="The message broker, as rabbit://USER:PASSWORD@HOST:PORT/VIRTUAL_HOST. Without it, "
            "messages stay inside each process. oslo.messaging's other options apply too.",
        ),
    ],
    "oslo_messaging_notifications": [
        cfg.MultiStrOpt(
            "driver",
            default=[],
            help="messagingv2 sends every event as a notification. topics and transport_url apply too.",
        ),
    ],
    "oslo_policy": [
        cfg.StrOpt(
            "policy_file",
            help="A YAML file of rules that override the defaults in policy.yaml.sample. A relative path "
            "starts at the last config file's folder. The default is policy.yaml there, if it exists.",
        ),
    ],
}

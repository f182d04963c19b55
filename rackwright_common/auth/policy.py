"""Deciding rules with oslo.policy."""

import functools
import logging
from collections.abc import Iterable
from pathlib import Path

import yaml
from oslo_config import cfg
from oslo_policy import policy

from rackwright_common import config_files
from rackwright_common.auth.caller import Caller
from rackwright_common.auth.rules import Rule
from rackwright_common.errors import Forbidden, SetupError, did_you_mean
from rackwright_common.text_files import read_text

LOG = logging.getLogger(__name__)


class Policy:
    """The policy file is read once, at start."""

    def __init__(self, conf: cfg.ConfigOpts, rules: Iterable[Rule]) -> None:
        self._enforcer = policy.Enforcer(conf, use_conf=False)
        conf.set_default("policy_file", None, group="oslo_policy")
        self._checks = {rule.name: rule.default for rule in rules}
        if path := _policy_file(conf):
            overrides = _read(path)
            for name in overrides.keys() - self._checks.keys():
                if not any(f"rule:{name}" in check for check in overrides.values()):
                    LOG.warning(
                        "%s: no route uses the rule %s.%s", path, name, did_you_mean(name, self._checks)
                    )
            self._checks |= overrides
        self._enforcer.set_rules(policy.Rules.from_dict(self._checks))
        if not self._enforcer.check_rules():
            raise SetupError(f"{path}: a rule refers to itself or to a rule that does not exist.")

        # Asking takes as long as a small request. Only a check that calls a server can change its mind.
        asks_server = any("http" in check for check in self._checks.values())
        self._decide = self._enforce if asks_server else functools.lru_cache(4096)(self._enforce)

    def allows(self, caller: Caller, rule: Rule) -> bool:
        return self._decide(caller, rule.name)

    def _enforce(self, caller: Caller, name: str) -> bool:
        credentials = {
            "user_id": caller.user_id,
            "project_id": caller.project_id,
            "roles": list(caller.roles),
            "service_roles": list(caller.service_roles),
            "system_scope": "all" if caller.system else None,
            "is_user": caller.user_id is not None,
            "is_host": caller.host_uuid is not None,
        }
        return bool(self._enforcer.enforce(name, {}, credentials))

    def require(self, caller: Caller, rule: Rule) -> None:
        if not self.allows(caller, rule):
            raise Forbidden(f'{caller} may not do this. The rule {rule.name} is "{self._checks[rule.name]}".')


def _policy_file(conf: cfg.ConfigOpts) -> Path | None:
    if conf.oslo_policy.policy_file:
        return config_files.located(conf, conf.oslo_policy.policy_file)
    beside_config = config_files.located(conf, "policy.yaml")
    return beside_config if conf.config_folder and beside_config.exists() else None


def _read(path: Path) -> dict[str, str]:
    try:
        rules = yaml.safe_load(read_text(path)) or {}
    except yaml.YAMLError as error:
        raise SetupError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(rules, dict) or not all(
        isinstance(part, str) for pair in rules.items() for part in pair
    ):
        raise SetupError(f'{path} must hold only lines of the form "rule name": "check".')
    if name := next((name for name, check in rules.items() if "%(" in check), None):
        raise SetupError(
            f"{path}: {name} uses %(...)s, but rules see only the caller. "
            "Projects are kept apart without it; the rules named *_all_projects lift that."
        )
    return rules

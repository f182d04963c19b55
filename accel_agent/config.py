"""The accelerator service's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "accelerator": [
        cfg.IntOpt(
            "bind_timeout",
            default=240,
            min=1,
            help="Seconds that a host has to prepare or program a device. Keep it below Nova's "
            "arq_binding_timeout and our instance_build_timeout.",
        ),
        cfg.IntOpt(
            "orphan_time",
            default=3600,
            min=1,
            help="Seconds after which an accelerator request is deleted if it holds no device, or if its "
            "instance has lost the allocations that it had when it was bound.",
        ),
    ],
    "nova": [
        cfg.URIOpt(
            "auth_url",
            schemes=["http", "https"],
            help="The Keystone of an outside Nova that binds devices here and waits to hear the outcome.",
        ),
        cfg.StrOpt("username", help="A user with the service role there."),
        cfg.StrOpt("password", secret=True, help="That user's password."),
        cfg.StrOpt("user_domain_name", default="Default", help="That user's domain."),
        cfg.StrOpt("project_name", default="service", help="The project to sign in to."),
        cfg.StrOpt("project_domain_name", default="Default", help="That project's domain."),
        cfg.StrOpt("region_name", help="The region in which to look Nova up."),
        cfg.URIOpt(
            "endpoint_override",
            schemes=["http", "https"],
            help="Nova's URL, up to /v2.1, in place of the catalog's. Without auth_url, no token is sent.",
        ),
        cfg.StrOpt("cafile", help="The certificates to trust there, in place of the system's."),
    ],
}

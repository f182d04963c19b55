"""What becomes of the options in an inspector.conf that are not ours under the same name."""

from rackwright_common.config import Predecessors

_SIGN_IN = "users sign in at the portal, with the credentials in clouds.yaml."
_ONE_DATABASE = "nodes are in this database, so no other service is called."
_LOGGING = "only debug, log_file and use_json set up the log."


def _all(reason: str, section: str, names: str) -> dict[str, str]:
    return {f"[{section}] {name}": reason for name in names.split()}


PREDECESSORS = Predecessors(
    renamed={
        "[iptables] dnsmasq_interface": ("firewall", "dnsmasq_interface"),
        "[firewall] firewall_update_period": ("pxe_filter", "sync_period"),
        "[DEFAULT] timeout": ("conductor", "inspect_wait_timeout"),
        "[DEFAULT] ssl_cert_path": ("ssl", "cert_file"),
        "[DEFAULT] ssl_key_path": ("ssl", "key_file"),
        "[DEFAULT] api_max_limit": ("api", "max_limit"),
        "[DEFAULT] introspection_delay": ("conductor", "power_on_interval"),
    },
    retired={
        **_all(_SIGN_IN, "DEFAULT", "auth_strategy=noauth auth_strategy=http_basic"),
        **_all(_SIGN_IN, "DEFAULT", "http_basic_auth_user_file authenticate"),
        "[ironic] *": _ONE_DATABASE,
        "[service_catalog] *": _ONE_DATABASE,
        **dict.fromkeys(
            ("[swift] *", "[processing] store_data=swift", "[processing] store_data_location"),
            "reports are stored in the database.",
        ),
        "[DEFAULT] transport_url=fake:*": "without a broker, messages stay inside the process.",
        "[coordination] *": "copies of a service coordinate through the database.",
        **_all(
            "copies of a service coordinate through the database.",
            "DEFAULT",
            "standalone host leader_election_interval",
        ),
        **_all("no work is done with a root helper.", "DEFAULT", "rootwrap_config"),
        **_all(
            "each node's deadline is kept, and nothing is swept.",
            "DEFAULT",
            "clean_up_period node_status_keep_time",
        ),
        **_all("callbacks wait in the database, however many come.", "DEFAULT", "max_concurrency"),
        **_all("each node's driver knows where its address is.", "DEFAULT", "ipmi_address_fields"),
        **_all("every power-on is staggered.", "DEFAULT", "introspection_delay_drivers"),
        **_all("ask for manage_boot=0 when you start an inspection.", "DEFAULT", "can_manage_boot"),
        **_all("the ramdisk is told its URL when it boots.", "DEFAULT", "enable_mdns"),
        "[mdns] *": "the ramdisk is told its URL when it boots.",
        "[DEFAULT] use_ssl": "every port speaks TLS as well as plain HTTP.",
        **_all("TLS is 1.2 or later, with Python's ciphers.", "ssl", "version ciphers"),
        **_all("only TCP is served.", "DEFAULT", "listen_unix_socket listen_unix_socket_mode"),
        **_all(
            _LOGGING,
            "DEFAULT",
            "log_dir log_config_append verbose use_syslog use_stderr use_journal",
        ),
        **_all(_LOGGING, "DEFAULT", "default_log_levels logging_* syslog_log_facility log_date_format"),
        **_all(
            "[pxe_filter] driver chooses the filter.",
            "firewall",
            "manage_firewall firewall_chain ethoib_interfaces",
        ),
        "[iptables] *": "the filter uses nftables, in a table of its own.",
        "[dnsmasq_pxe_filter] *": "Rackwright runs dnsmasq itself once [dnsmasq] subnet is set.",
        "[pxe_filter] sync_period=0": "the filter is always kept in step.",
        "[DEFAULT] timeout=0": "every inspection has a deadline.",
        "[processing] ramdisk_logs_filename_format": "the files are named by node and time.",
        "[processing] enable_setting_ipmi_credentials": "a callback is never given BMC credentials.",
        "[processing] log_bmc_address": "the event log names the node.",
        "[extra_hardware] strict": "a malformed row is a warning.",
        "[healthcheck] *": "/healthz is always served.",
        "[cors] *": "no other origin is allowed.",
        **_all("the default rules always apply.", "oslo_policy", "enforce_scope enforce_new_defaults"),
    },
)

"""The states that change a system, each in a chroot of its own."""

import pytest

from tests.rigs.debian import Debian

pytestmark = pytest.mark.rig

MAKE_DEB = """
    cd $(mktemp -d); chmod 755 .; mkdir -p DEBIAN etc /srv/own; echo 1 > etc/{name}.conf
    echo /etc/{name}.conf > DEBIAN/conffiles
    printf '%s\\n' 'Package: {name}' 'Version: {version}' 'Provides: any-{name}' \\
        'Architecture: all' 'Maintainer: -' 'Description: -' > DEBIAN/control
    dpkg-deb --build . /srv/own/{name}_{version}.deb
    cd /srv/own; apt-ftparchive packages . > Packages
"""
MAKE_RPM = """
    printf '%s\\n' 'Name: {name}' 'Version: {version}' 'Release: 1' 'Summary: -' 'License: -' \\
        'BuildArch: noarch' %description %files > /tmp/spec
    rpmbuild -bb --define '_rpmdir /srv/own' /tmp/spec && createrepo_c /srv/own
"""


@pytest.fixture
def debian(tmp_path):
    with Debian(tmp_path, booted=False) as system:
        yield system


@pytest.mark.parametrize("manager", ["apt", "dnf"])
def test_packages(debian, manager):
    make, end, file = MAKE_DEB, "", "/srv/own/c_1.0.deb"
    repository = "name: 'deb [trusted=yes] file:/srv/own ./', file: /etc/apt/sources.list.d/own.list"
    if manager == "dnf":
        make, end, file = MAKE_RPM, "-1", "/srv/own/noarch/c-1.0-1.noarch.rpm"
        repository = "name: own, baseurl: 'file:///srv/own', gpgcheck: false"
        debian.write("/etc/salt/grains", "os_family: RedHat")
        debian.write("/etc/dnf/vars/releasever", "9")
        debian.write("/etc/dnf/plugins/versionlock.conf", "[main]\nlocklist=/etc/dnf/locks\n")
        debian.sh("touch /etc/dnf/locks; rm /etc/dnf/plugins/local.conf")
    for name, version in [("aa", "1.9"), ("aa", "1.10"), ("aa", "2.0"), ("bb", "1.0"), ("c", "1.0")]:
        debian.sh(make.format(name=name, version=version))
    first = debian.converge(
        f"""
        repo: {{pkgrepo.managed: [{repository}]}}
        both: {{pkg.installed: [pkgs: [aa: "<2", bb]]}}
        again: {{pkg.installed: [name: bb]}}
        file: {{pkg.installed: [sources: [c: {file}]]}}
        """,
        unchanged=["again"],
    )
    assert first["both"]["changes"] == {
        "aa": {"old": "", "new": f"1.10{end}"},
        "bb": {"old": "", "new": f"1.0{end}"},
    }
    debian.converge("aa: {pkg.installed: [version: '1.9*', hold: true]}")
    debian.fails("aa: {pkg.installed: [version: '2.0']}", "update_holds")
    debian.converge("aa: {pkg.installed: [version: '1.10', update_holds: true]}")
    debian.converge("aa: {pkg.installed: [hold: false]}")
    debian.converge("aa: pkg.latest")
    assert debian.call("pkg.version aa bb none") == {"aa": f"2.0{end}", "bb": f"1.0{end}", "none": ""}
    debian.fails("a.: pkg.installed", "a.", foreseen=False)
    debian.fails("aa: {pkg.installed: [version: '3']}", f"on offer: 2.0{end}", foreseen=False)
    debian.converge("aa: pkg.removed")
    if manager == "apt":
        debian.converge("any-bb: pkg.installed\naa: pkg.purged", unchanged=["any-bb"])
        debian.sh("test ! -e /etc/aa.conf")
    debian.converge(f"repo: {{pkgrepo.absent: [{repository.partition(', ')[0]}]}}")
    assert debian.sh("ls /etc/apt/sources.list.d /etc/yum.repos.d | grep -c own", expect=[1]) == "0"


@pytest.mark.parametrize(("given", "kept"), [("--armor", "gpg"), ("", "asc")])
def test_a_signed_repository(debian, given, kept):
    debian.sh(MAKE_DEB.format(name="aa", version="1"))
    debian.sh(f"""
        gpg --batch --passphrase '' --quick-generate-key test@example.org ed25519
        gpg {given} --export > /srv/key
        cd /srv/own; apt-ftparchive release . | gpg --clearsign > /tmp/signed; mv /tmp/signed InRelease
    """)
    debian.converge(f"""
        deb [signed-by=/etc/apt/keyrings/k.{kept}] file:/srv/own ./: {{pkgrepo.managed: [key_url: /srv/key]}}
        aa: pkg.installed
    """)


def test_users_and_groups(debian):
    debian.converge(
        """
        ops: {group.present: [gid: 4000]}
        dev: group.present
        ada:
          user.present: [uid: 4001, groups: [ops, dev], optional_groups: [none], fullname: Zoë,
                         shell: /bin/bash, password: secret, hash_password: true, maxdays: 90]
        /home/ada/notes: {file.managed: [user: ada, group: ada]}
        /home/ada/.bashrc: file.exists
        key: {ssh_auth.present: [name: ssh-ed25519 AAAA ada@host, user: ada]}
        daemon2: {user.present: [system: true, gid: dev, createhome: false, home: /var/empty]}
        """,
        unchanged=["/home/ada/.bashrc"],
    )
    assert debian.sh("getent passwd ada | cut -d: -f3,5-; id -gn ada") == "4001:Zoë:/home/ada:/bin/bash\nada"
    assert debian.sh("cd /home/ada; stat -c '%U %a' .ssh .ssh/*") == "ada 700\nada 600"
    assert debian.sh("getent shadow ada").split(":")[1].startswith("$6$")
    debian.fails("ada: {user.present: [uid: 4002]}", "allow_uid_change")
    debian.fails("bob: {user.present: [uid: 4001]}", "unique")
    debian.fails("bob: {user.present: [groups: [none]]}", "The group none does not exist")
    debian.fails("dev: group.absent", "primary group")
    debian.converge(
        "ada: {user.present: [groups: [ops], home: /srv/ada, persist_home: true, password_lock: true]}"
    )
    assert debian.sh("id -Gn ada; ls /srv/ada") == "ada ops\nnotes"
    debian.converge("ops: {group.present: [members: [daemon2]]}")
    result = debian.apply("echo $HOME $(id -un) $PWD: {cmd.run: [runas: ada]}")
    assert [each["changes"]["stdout"] for each in result.values()] == ["/srv/ada ada /srv/ada"]
    debian.sh("su ada -c 'ln -sf /etc/passwd /srv/ada/.ssh/authorized_keys'")
    debian.fails("AAAA: {ssh_auth.present: [user: ada]}", "does not own")
    debian.converge("ada: {user.absent: [purge: true]}\ndaemon2: user.absent\ndev: group.absent")
    debian.sh("! id ada && test ! -e /srv/ada")


def test_cron_keeps_foreign_lines_and_finds_a_job_by_its_identifier(debian):
    debian.converge("""
        cron: pkg.installed
        backup --all: {cron.present: [identifier: backup, minute: 5, hour: random, comment: Nightly]}
    """)
    hour = debian.sh("crontab -l").splitlines()[-1].split()[1]
    debian.sh("(echo '@daily mine'; crontab -l) | crontab -")
    debian.converge("""
        backup --new: {cron.present: [identifier: backup, minute: 7, hour: random]}
        hello: {cron.present: [special: '@reboot', commented: true]}
        MAILTO: {cron.env_present: [value: ops]}
    """)
    assert debian.sh("crontab -l").splitlines() == [
        "@daily mine",
        "# Lines below here are managed by Salt, do not edit",
        "MAILTO=ops",
        "# SALT_CRON_IDENTIFIER:backup",
        f"7 {hour} * * * backup --new",
        "# SALT_CRON_IDENTIFIER:hello",
        "#DISABLED#@reboot hello",
    ]
    debian.converge("x: {cron.absent: [identifier: backup]}\nhello: cron.absent\nMAILTO: cron.env_absent")
    assert len(debian.sh("crontab -l").splitlines()) == 2
    debian.fails("x: {cron.present: [minute: 61]}", "bad minute", foreseen=False)


def test_time_zone_and_alternatives(debian):
    debian.converge("""
        Asia/Tokyo: timezone.system
        low: {alternatives.install: [name: say, link: /usr/bin/say, path: /bin/true, priority: 1]}
        high: {alternatives.install: [name: say, link: /usr/bin/say, path: /bin/echo, priority: 2]}
        chosen: {alternatives.set: [name: say, path: /bin/true]}
    """)
    assert debian.sh("date +%Z; cat /etc/timezone; say hi") == "JST\nAsia/Tokyo"
    debian.converge("say: alternatives.auto")
    assert debian.call("alternatives.show_current say") == "/bin/echo"
    debian.converge("say: {alternatives.remove: [path: /bin/echo]}")
    debian.fails("Mars/Olympus: timezone.system", "no time zone")


def test_pip(debian):
    debian.sh("python3 -m venv /srv/env && /srv/env/bin/pip uninstall -y setuptools")
    debian.write("/srv/salt/wanted.txt", "\ufeffsetuptools>=1\r\n")
    offline = "bin_env: /srv/env, no_index: true, find_links: /usr/share/python-wheels"
    for wanted in ("name: SetupTools", "name: 'setuptools>=1,<999'", "requirements: 'salt://wanted.txt'"):
        changes = debian.converge(f"it: {{pip.installed: [{wanted}, {offline}]}}")["it"]["changes"]
        assert [name.partition("==")[0] for name in changes] == ["setuptools"]
        debian.converge("setuptools: {pip.removed: [bin_env: /srv/env]}")
    debian.fails(f"setuptools>=999: {{pip.installed: [{offline}]}}", "No matching distribution")


def test_known_hosts_and_a_service_with_an_init_script(debian):
    debian.converge("ssh: {service.running: [enable: true]}")
    key = debian.sh("cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub")
    fingerprint = debian.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1]
    debian.fails("127.0.0.1: {ssh_known_hosts.present: [fingerprint: 'aa:bb']}", "fingerprint")
    debian.converge(f"127.0.0.1: {{ssh_known_hosts.present: [user: root, fingerprint: '{fingerprint}']}}")
    assert key in debian.sh("ssh-keygen -F 127.0.0.1")
    debian.converge("127.0.0.1: {ssh_known_hosts.absent: [user: root]}")
    debian.converge("ssh: {service.dead: [enable: false]}")
    debian.fails("none: service.running", "does not exist")

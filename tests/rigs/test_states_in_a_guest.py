"""The states that need systemd or a kernel of their own."""

import pytest

from tests.rigs.debian import Debian

pytestmark = pytest.mark.rig

WORKSTATION = """
    tools:
      pkg.installed:
        - pkgs: [vim, git]
    ada:
      user.present:
        - shell: /bin/bash
    dotfiles:
      git.latest:
        - name: /srv/dotfiles
        - target: /home/ada/dotfiles
        - user: ada
        - require:
          - pkg: tools
          - user: ada
    /home/ada/.vimrc:
      file.symlink:
        - target: dotfiles/vimrc
        - user: ada
    /etc/greeter.conf:
      file.managed:
        - contents: GREETING
    /etc/systemd/system/greeter.service:
      file.managed:
        - contents: |
            [Service]
            ExecStartPre=/bin/cp /etc/greeter.conf /run/greeting
            ExecStart=/bin/sleep infinity
            [Install]
            WantedBy=multi-user.target
    greeter:
      service.running:
        - enable: true
        - watch:
          - file: /etc/greeter.conf
          - file: /etc/systemd/system/greeter.service
"""
COMMIT = "cd /srv/dotfiles && echo {} > vimrc && git add . && EMAIL=a@example.org git commit -m ."


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Debian(tmp_path_factory.mktemp("guest"), booted=True) as system:
        yield system


def test_a_workstation_is_made_as_predicted_and_then_left_alone(guest):
    guest.sh("dpkg-deb --extract /srv/debs/git_*.deb /tmp/git")
    guest.sh(f"PATH=$PATH:/tmp/git/usr/bin; git init -b main /srv/dotfiles && {COMMIT.format('one')}")
    guest.converge(WORKSTATION.replace("GREETING", "hello"))
    assert guest.sh("vim --version").startswith("VIM")
    assert guest.sh("cat /home/ada/.vimrc /run/greeting; stat -Lc %U /home/ada/.vimrc") == "one\nhello\nada"

    # Enabling the service again must not stand in for its restart.
    guest.sh(f"{COMMIT.format('two')} && systemctl disable greeter")
    same = ["tools", "ada", "/home/ada/.vimrc", "/etc/systemd/system/greeter.service"]
    results = guest.converge(WORKSTATION.replace("GREETING", "goodbye"), unchanged=same)
    assert results["greeter"]["changes"] == {"greeter": True, "enable": True, "restart": True}
    assert (
        guest.sh("cat /home/ada/.vimrc /run/greeting; systemctl is-enabled greeter")
        == "two\ngoodbye\nenabled"
    )


def test_units_are_reloaded_masked_and_explained(guest):
    unit = """
        /etc/systemd/system/job.service: {{file.managed: [contents: "[Service]\\nType=exec\\nExecStart={}"]}}
        job: {{service.running: [watch: [file: /etc/systemd/system/job.service]]}}
    """
    guest.converge(unit.format("/bin/sleep 1000"))
    guest.converge(unit.format("/bin/sleep 2000"))
    guest.sh("pgrep -fx '/bin/sleep 2000'")
    assert "/bin/none" in guest.apply(unit.format("/bin/none"))["job"]["comment"]
    guest.converge("ssh: service.masked")
    guest.fails("ssh: service.running", "masked")
    guest.converge("ssh: {service.running: [unmask: true]}")
    guest.converge("ssh: service.dead")


def test_kernel_parameters_modules_and_mounts(guest):
    guest.sh("mkfs.ext4 -q -L data /srv/image 8M")
    guest.converge("""
        vm.swappiness: {sysctl.present: [value: 7]}
        net.ipv4.ip_local_port_range: {sysctl.present: [value: 2000 3000]}
        modules: {kmod.present: [mods: [dummy, nf-conntrack], persist: true]}
        net.netfilter.nf_conntrack_max: {sysctl.present: [value: 9000]}
        /mnt/a b: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: "size=1m,noexec", mkmnt: true]}
        /mnt/image: {mount.mounted: [device: /srv/image, fstype: ext4, mkmnt: true]}
        /mnt/c: {mount.mounted: [device: /srv/debs, fstype: none, opts: bind, mkmnt: true, persist: false]}
    """)
    assert guest.sh("sysctl -p /etc/sysctl.d/99-salt.conf | wc -l; sysctl -n vm.swappiness") == "3\n7"
    assert guest.sh("findmnt --fstab -no OPTIONS '/mnt/a b'") == "size=1m,noexec"
    guest.converge("/mnt/a b: {mount.mounted: [device: tmpfs, fstype: tmpfs, opts: [size=2m, ro]]}")
    assert guest.sh("findmnt -no OPTIONS '/mnt/a b'").startswith("ro,")
    assert guest.sh("findmnt -no SIZE '/mnt/a b'") == "2M"
    guest.converge("/mnt/a b: {mount.unmounted: [persist: true]}\ndummy: {kmod.absent: [persist: true]}")
    guest.sh("! mountpoint '/mnt/a b' && ! grep tmpfs /etc/fstab && ! grep ^dummy /proc/modules")
    guest.fails("no-such-module: kmod.present", "cannot be loaded")
    guest.fails("vm.swappiness: {sysctl.present: [value: many]}", "refused", foreseen=False)
    assert "many" not in guest.sh("cat /etc/sysctl.d/99-salt.conf")

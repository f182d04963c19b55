"""The device file, and the topology files that it can name."""

import pytest

from accel_agent.pci import discovery, settings, topology_files
from rackwright_common.errors import SetupError
from tests.accel_agent.machines import IB, at

NCCL = """<system version="1"><cpu numaid="1">
  <pci busid="ffff:ff:01.0" class="0x060400">
    <pci busid="0000:01:00.0" class="0x030200">
      <gpu><nvlink target="0000:02:00.0" count="2" tclass="0x030200"/></gpu>
    </pci>
    <pci busid="0000:04:00.0" class="0x020700"/>
  </pci>
  <pci busid="ffff:ff:02.0" class="0x060400">
    <pci busid="0000:02:00.0" class="0x030200"/><pci busid="0000:03:00.0" class="0x020700"/>
  </pci>
</cpu></system>"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a", "must hold keys such as devices"),
        ("device: []", "device is not a known key. Did you mean devices?"),
        ("1: 2", "1 is not a known key"),
        ("devices: [{passthrough: true}]", "devices.0 needs an address, an id or both"),
        ("devices: [{address: '3b:00'}]", "devices.0.address must be a PCI address"),
        ("devices: [{id: 10de}]", "devices.0.id must be a vendor and a product id"),
        ("devices: [{id: '10de:2330', vfs: -1}]", "vfs must be a whole number from 0 to 1024"),
        ("devices: [{id: '10de:2330', reset: maybe}]", "reset must be true or false"),
        ("devices: [{id: '10de:2330', resource_class: VCPU}]", "or CUSTOM_"),
        ("devices: [{id: '10de:2330', vgpus: 2}]", "vgpus needs a vgpu_type"),
        ("devices: [{id: '10de:2330'}, {id: '10DE:2330'}]", "devices.1 is the second entry for 10de:2330"),
        ("devices: [{id: '15b3:1021', physical_network: r\u00e9seau}]", "ASCII letters"),
        ("topology: absent.xml", "absent.xml"),
    ],
)
def test_a_wrong_device_file_is_refused_with_the_place(tmp_path, text, message):
    (path := tmp_path / "devices.yaml").write_text(text)
    with pytest.raises(SetupError) as refusal:
        discovery.checked_settings(path)
    assert message in str(refusal.value)


def test_addresses_and_ids_that_yaml_could_take_for_numbers_need_no_quotes(tmp_path):
    text = "\ufeffdevices:\r\n- address: 0000:17:00.0\r\n- address: 41:00.1\r\n"
    text += "- id: 8086:1572\r\n- id: 1002:0050\r\n"
    (path := tmp_path / "devices.yaml").write_text(text)
    assert list(map(str, settings.load(path).devices)) == [
        "0000:17:00.0",
        "0000:41:00.1",
        "8086:1572",
        "1002:0050",
    ]


def test_a_topology_file_places_the_devices_of_a_flat_machine(machine):
    for bus, ids in enumerate((("10de", "2330", "030200"),) * 2 + (IB, IB), 1):
        machine.add(at(bus), ids, numa=-1, above="pci0000:00")
    assert machine.devices()[at(1)].nearest_nics == [at(3), at(4)]
    (machine.folder / "nccl.xml").write_text(NCCL)
    machine.configure(topology="nccl.xml")
    assert [
        (each.function.numa_node, each.nearest_nics, each.links) for each in machine.survey().accelerators
    ] == [
        (1, [at(4)], {at(2): 2}),
        (1, [at(3)], {}),
    ]
    (machine.folder / "nccl.xml").write_text(NCCL.replace("0000:0", "0000:9"))
    survey = machine.survey()
    assert (len(survey.accelerators), "is on this machine" in survey.notes[0]) == (2, True)
    (machine.folder / "nccl.xml").write_text(NCCL.replace("0x020700", "0x030200"))
    assert "is for another machine: here, 0000:03:00.0 is 15b3:1021" in machine.survey().notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<system><cpu>", "is not plain XML"),
        ('<!DOCTYPE s [<!ENTITY a "b">]><system>&a;</system>', "is not plain XML"),
        ("<html/>", "neither hwloc's XML"),
        ("<topology/>", "names no PCI device"),
        (NCCL.replace("0000:04:00.0", "0000:03:00.0"), "has 0000:03:00.0 twice"),
        (NCCL.replace("0000:04:00.0", "four"), "busid='four' is not a PCI address"),
        (
            f"<system><cpu>{'<pci busid=%01:00.0%>' * 99}{'</pci>' * 99}</cpu></system>".replace("%", '"'),
            "64 deep",
        ),
    ],
    ids=range(7),
)
def test_a_wrong_topology_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "topology.xml").write_text(text)
    with pytest.raises(SetupError, match=message):
        topology_files.read(path)

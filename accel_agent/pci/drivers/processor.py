"""Any other function whose class says that it is an accelerator."""

from accel_agent.pci.driver import Driver, Row

_TRAITS = ("CUSTOM_PCI_{vendor}_{product}",)


class Processor(Driver):
    rows = (
        Row("1bd4", ".*", "1200", "FPGA", "FPGA", ("CUSTOM_FPGA_INSPUR", "CUSTOM_FPGA_PRODUCT_ID_{product}")),
        Row("1d0f", "f0[01].|104[12]", "", "FPGA", "FPGA", _TRAITS),  # AWS F1 and F2.
        Row("1d0f", "7[0-3]64", "", "AICHIP", "CUSTOM_AICHIP", _TRAITS),  # Inferentia and Trainium.
        Row("1bcf", ".*", "0b40", "AICHIP", "CUSTOM_AICHIP", _TRAITS),  # NEC's vector engines.
        Row(".*", ".*", "1200", "AICHIP", "CUSTOM_AICHIP", _TRAITS),
        Row(".*", ".*", "0302", "GPU", "PGPU", _TRAITS),  # A 3D controller. Displays of BMCs are 0300.
        Row("(?!10de).*", ".*", "0b40", "PCI", "CUSTOM_PCI", _TRAITS),  # NVIDIA's is a part of old chipsets.
    )
    last_resort = True


NAME = "processor"
DRIVER = Processor

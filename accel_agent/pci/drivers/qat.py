"""Intel QuickAssist."""

from accel_agent.pci.driver import Driver, Row

# Physical functions, then virtual ones as a guest sees them.
_PRODUCTS = "0435|37c8|19e2|6f54|18a0|18ee|494[02468]|0443|37c9|19e3|6f55|18a1|18ef|494[13579]"


class Qat(Driver):
    rows = (Row("8086", _PRODUCTS, "", "QAT", "CUSTOM_QAT", ("CUSTOM_QAT_{product}",)),)


NAME = "qat"
DRIVER = Qat

"""Reading and classifying PCI functions. This needs no server and runs on managed hosts."""

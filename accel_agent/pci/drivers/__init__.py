"""Accelerator driver plug-ins. Each module has a NAME and a DRIVER: see accel_agent.pci.driver.Driver."""

"""Network boot: DHCP, TFTP, iPXE, the MAC filter, and the ramdisk that machines boot."""

"""What NVIDIA's driver knows of its GPUs."""

"""Running state jobs. This runs on managed hosts."""

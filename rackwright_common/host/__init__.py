"""What the agent's duties share. This runs on managed hosts."""

"""The SLS and pillar trees: where they are, and the snapshots of them that jobs pin."""

"""Bounded processes for work that may run away: rendering pillar, and matching hosts' patterns."""

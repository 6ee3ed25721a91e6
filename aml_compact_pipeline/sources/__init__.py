"""Readers and the simulator. Each yields the one transactions schema."""

"""The golden set of hard cases, and its rule baseline."""

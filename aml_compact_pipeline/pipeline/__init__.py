"""The flow: which stage reads what, and when its output can be reused."""

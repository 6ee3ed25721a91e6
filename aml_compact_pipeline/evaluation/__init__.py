"""Asking a model about a release's cases, and keeping its answers."""

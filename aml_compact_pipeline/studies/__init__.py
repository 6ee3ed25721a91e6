"""Sampling studies, which stay out of an ordinary build."""

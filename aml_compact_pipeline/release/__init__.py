"""The immutable release folder: writing, reading, verifying and publishing it."""

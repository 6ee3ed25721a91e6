"""The ground: errors, files, the home, the stage contract and its cache, schemas and metrics."""

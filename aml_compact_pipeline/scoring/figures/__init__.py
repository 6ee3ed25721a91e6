"""The figures of a score, each with its computation, its JSON and its text. `base` says what one is."""

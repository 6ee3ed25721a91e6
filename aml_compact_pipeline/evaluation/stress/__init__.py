"""`eval --stress`: whether a model's verdicts follow the evidence, or the surface of a case."""

"""What a model said, and how that becomes a prediction."""

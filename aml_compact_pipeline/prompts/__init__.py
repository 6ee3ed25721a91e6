"""Case contexts and the prompts made from them."""

"""The designs. `design.py` says what one is, and `catalogue.py` lists them."""

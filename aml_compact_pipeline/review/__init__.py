"""Reviews below the line: the sheet that goes out to investigators, and their answers coming back."""

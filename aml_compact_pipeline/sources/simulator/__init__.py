"""A seeded generator of files shaped like AMLworld's."""

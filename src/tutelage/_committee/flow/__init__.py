"""A committee as the analysis sees it."""

"""A bit generator as the analysis sees it."""

"""`tutelage reproduce`: finding the items, running them, and writing their folder and page."""

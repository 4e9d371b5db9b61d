"""Series in the files that people really have."""

"""Integration, the end of a flow, Newton's method and continuation, for any vector field."""

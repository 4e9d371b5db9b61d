"""Questions about results and flows, whatever their family."""

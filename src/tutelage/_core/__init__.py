"""What every family of problems shares: descriptions, flows, results and their files."""

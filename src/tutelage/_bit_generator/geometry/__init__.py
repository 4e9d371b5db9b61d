"""The error, its gradient and the Fisher metric."""

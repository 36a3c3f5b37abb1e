"""Build jobs."""

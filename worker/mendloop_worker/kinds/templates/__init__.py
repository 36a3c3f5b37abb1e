"""Template jobs."""

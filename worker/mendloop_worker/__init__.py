"""The correction loop, the kinds of job that it runs, and the fixers that it asks."""

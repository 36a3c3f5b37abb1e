"""Fixers that serve every kind of job."""

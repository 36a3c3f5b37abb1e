"""Commit jobs."""

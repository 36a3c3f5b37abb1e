"""Refuses a proposal that satisfies the schema by losing or inventing data."""

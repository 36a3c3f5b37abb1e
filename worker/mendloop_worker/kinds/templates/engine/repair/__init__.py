"""Repairs a template by rules, with no model."""

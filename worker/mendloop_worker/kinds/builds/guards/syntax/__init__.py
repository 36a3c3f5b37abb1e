"""Reads source code as syntax trees. What differs between languages is in `queries/`."""

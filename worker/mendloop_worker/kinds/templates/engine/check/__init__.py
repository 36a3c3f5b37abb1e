"""Renders a template for every row, validates the payloads, and explains what fails."""

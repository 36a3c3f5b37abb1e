"""Reads a template's text: its Jinja tags, and the JSON around them."""

"""Reads what a check printed and reported."""

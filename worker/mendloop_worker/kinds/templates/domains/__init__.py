"""The built-in domains. The engine finds them through entry points, as it does any other.

A filter returns a blank, or a value that it does not know, unchanged, so that the check still sees
it. Its docstring is one line, because the fixer's prompt lists it.
"""

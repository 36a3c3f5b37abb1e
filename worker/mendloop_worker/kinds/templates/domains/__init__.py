"""The built-in domains. The engine finds them through entry points, as it does any other."""

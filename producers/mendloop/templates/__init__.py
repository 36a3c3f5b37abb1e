"""Template repair as plain functions, on the same loop and with no server."""

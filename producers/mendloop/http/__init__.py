"""The HTTP API and the review page. They need the extra `server`."""

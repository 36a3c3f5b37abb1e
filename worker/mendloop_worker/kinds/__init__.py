"""The worker's side of the built-in kinds of job."""

"""What a project installs before its check: `--setup`, its cache, and the versions it left."""

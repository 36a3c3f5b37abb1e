"""Guards that read what a patch does to the code. Each knows roles, and no language."""

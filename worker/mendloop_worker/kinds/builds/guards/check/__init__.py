"""Guards for the check itself: its tests, snapshots, build files and settings."""

"""The private copy in which a build's commands run."""

"""What the agent and the model are given to fix a build."""

"""The commands that work on an environment, an agent or runs: one folder each."""

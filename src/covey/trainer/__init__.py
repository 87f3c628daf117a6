"""Training and resuming a run: its limits, logs, checkpoints and evaluations."""

"""What knows nothing of reinforcement learning."""

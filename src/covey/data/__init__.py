"""What a method learns from and keeps: rollouts, replay and its state."""

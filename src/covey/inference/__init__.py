"""Playing a trained agent."""

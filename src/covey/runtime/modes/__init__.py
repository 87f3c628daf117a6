"""The sync modes: how workers are placed, and how they share what they learn."""

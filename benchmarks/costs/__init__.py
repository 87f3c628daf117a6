"""The time and memory of covey's own machinery."""

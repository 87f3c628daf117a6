"""`covey train ENV`, with no flag but a seed, on tasks that others wrote."""

"""From results to what the manual shows. `publish.py` puts it there."""

"""Collecting experience from environments with several agents."""

"""What methods remember: replay, episodic memory and density models.

Numba is slow to load, so only a method that needs one of these modules imports it.
"""

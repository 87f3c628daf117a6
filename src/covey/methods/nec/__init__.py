"""Neural episodic control."""

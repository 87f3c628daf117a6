"""What each method's own mechanism gains, on tasks that take seconds."""

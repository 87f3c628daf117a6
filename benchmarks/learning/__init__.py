"""What each method learns in a number of steps."""

"""What is learned: one file for each idea. Methods know nothing of processes or files."""

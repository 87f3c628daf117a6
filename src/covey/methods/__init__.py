"""What is learned: a file or folder for each paper. A method knows no process or file."""

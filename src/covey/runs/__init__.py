"""What a run is and what it leaves: its config, its logs and its model files."""

"""What a run writes, and how every release reads it back."""

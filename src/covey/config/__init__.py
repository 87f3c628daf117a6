"""From what a user asks for to every setting of a run."""

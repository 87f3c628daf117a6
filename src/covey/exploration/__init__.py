"""What is added to a policy, or to its rewards, to make it explore."""

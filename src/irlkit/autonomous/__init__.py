"""Learning without resets."""

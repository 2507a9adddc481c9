"""The irlkit command."""

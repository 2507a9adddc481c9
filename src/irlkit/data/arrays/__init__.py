"""From named arrays, in memory or in a file, to episodes."""

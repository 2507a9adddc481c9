"""Pure functions: advantages, shaping and losses."""

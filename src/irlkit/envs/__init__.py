"""Games, wrappers and the functions that make environments."""

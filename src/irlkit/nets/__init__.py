"""Networks, action distributions and the optimiser."""

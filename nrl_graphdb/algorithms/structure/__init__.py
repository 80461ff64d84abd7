"""Methods that learn from links alone."""

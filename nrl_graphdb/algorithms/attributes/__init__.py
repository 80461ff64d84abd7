"""Methods that learn from links and attributes."""

"""Graph files and vector files."""

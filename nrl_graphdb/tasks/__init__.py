"""What is done with vectors: search, classification, clustering and metrics. Arrays in, arrays out."""

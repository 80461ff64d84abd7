"""Protocols that measure how well methods embed a graph, with nothing that is tested seen in training."""

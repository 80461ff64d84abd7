"""Benchmarks beside the peers. Run one as a module from the checkout, while nothing else is running."""

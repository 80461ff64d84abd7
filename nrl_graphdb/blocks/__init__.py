"""Shared numerical parts: walks, skip-gram, sparse products, factorisations and feature encoding."""

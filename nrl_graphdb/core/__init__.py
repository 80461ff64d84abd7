"""Graph, Embedding, Run, parameters, the registry and errors. Import from the modules: some must load without NumPy."""

"""The only code that knows Cypher: selection, write-back, the model catalogue and both transports."""

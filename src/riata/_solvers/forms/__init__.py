"""Other forms of the problem. Each is a short sequence of the engine's own problems."""

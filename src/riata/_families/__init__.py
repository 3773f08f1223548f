"""The losses behind one interface, with a file for each."""

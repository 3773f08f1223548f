"""The penalties behind one interface, with a file for each."""

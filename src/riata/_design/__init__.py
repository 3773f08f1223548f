"""X behind one interface: a file for each storage, and its moments and Gram matrices."""

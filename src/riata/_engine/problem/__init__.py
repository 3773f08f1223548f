"""One problem on its working set: its loss, its certificate and its stopping rule."""

"""Raw frames: categories, text, gaps and interactions, turned into features.

`columns` reads a column of any library. `survey` learns an `Encoding` from the training rows, and
`encoding` applies that to any rows.
"""

"""The compiled engine. Nothing here is public; docs/source.md has the map."""

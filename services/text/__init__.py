"""Pure functions on text: paths, paragraphs, pieces and literal matching."""

"""One writer an output format. Each is given the document, and a folder that holds its files."""

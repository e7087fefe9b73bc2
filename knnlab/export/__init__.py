"""One notebook in, a document out."""

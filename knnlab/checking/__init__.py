"""A student's own kNN: its shapes, the definition, the usual mistakes, and the diagnosis."""

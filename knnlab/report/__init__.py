"""Executing notebooks, and rendering them as one document."""

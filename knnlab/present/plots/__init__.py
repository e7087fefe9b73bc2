"""Figures. Each function returns a matplotlib Figure with Chinese labels."""

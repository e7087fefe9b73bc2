"""The named data sets, and the reading of users' files."""

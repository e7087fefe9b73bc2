"""`report.toml` in, one notebook out: the chapters, their execution, the build and the starter."""

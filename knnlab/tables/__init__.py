"""Users' own tables: reading, evaluating and predicting."""

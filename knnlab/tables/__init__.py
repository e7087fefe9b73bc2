"""Reading users' files: the formats, then the columns, the label and new rows."""

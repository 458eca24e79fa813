"""`gazed tune`: finds gains for one robot from a short recording of it."""

"""Where the body is, and how it moves."""

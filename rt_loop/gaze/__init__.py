"""From body and target to a reference for the head."""

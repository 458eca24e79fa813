"""The operator's page: the live picture, the choice of a target, and a stop."""

"""The `real` scenario: each seed draws a machine whose forms no law was written for."""

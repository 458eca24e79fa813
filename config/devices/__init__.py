"""One section for each built-in driver."""

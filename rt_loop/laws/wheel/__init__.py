"""Laws that turn wanted wheel speeds into voltages."""

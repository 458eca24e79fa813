"""Dynamixel X-series servos over Protocol 2.0, in current mode."""

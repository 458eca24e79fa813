"""Simulated rovers, and the RoboClaw that drives them."""

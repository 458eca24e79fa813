"""Lockstep runs, scored on the simulator's truth."""

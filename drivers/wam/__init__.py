"""The Barrett WAM, on its CAN bus."""

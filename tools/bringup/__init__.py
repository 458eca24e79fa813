"""From an empty rig file to a checked robot."""

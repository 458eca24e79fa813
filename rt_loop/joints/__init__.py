"""Holds, moves and floats the joints on plain feedback."""

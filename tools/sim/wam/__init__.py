"""An emulated Barrett WAM: Pucks, safety board and arm."""

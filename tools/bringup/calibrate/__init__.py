"""`gazed calibrate`: measures what a rig file cannot guess."""

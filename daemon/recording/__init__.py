"""Every tick, in MCAP files that stand alone."""

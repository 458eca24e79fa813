"""Visual docking: from sightings and odometry to a speed and a turn rate."""

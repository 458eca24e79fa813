"""A simulated Kinect: a room, its pictures, and their delivery in lockstep or in real time."""

"""A RoboClaw in packet serial mode, driving the two wheels."""

"""The laws that turn a head's reference and late samples into torque."""

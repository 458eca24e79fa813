"""The command line, the simulator and the offline tools."""

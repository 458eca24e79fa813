"""Unit, sysusers, udev and networkd files."""

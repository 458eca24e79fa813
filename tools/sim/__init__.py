"""Plants and wire-level device emulators. No emulator imports its driver."""

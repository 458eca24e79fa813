"""What runs inside a tick. Nothing here logs, touches a disk or waits without a deadline."""

"""An ordinary camera, and what follows a box, a marker or a ball through its pictures."""

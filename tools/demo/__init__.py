"""`gazed demo`: a scripted run on a simulated rig, and a picture of it."""

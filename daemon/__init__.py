"""Everything around the loop: wiring, supervision, recording and the control socket."""

"""One codec and one driver per device."""

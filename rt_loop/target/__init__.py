"""Where a moving target is and will be, from late sightings by a camera that itself moves."""

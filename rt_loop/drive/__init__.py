"""Control of a differential drive."""

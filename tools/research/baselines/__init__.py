"""Laws that the shipped ones are compared with."""

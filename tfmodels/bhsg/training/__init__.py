"""The objective, and the loop that descends it."""

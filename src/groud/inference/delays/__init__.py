"""The nowcast: delays, expected counts, and errors learned by replaying earlier dates."""

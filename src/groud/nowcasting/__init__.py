"""Correct recent counts for the reports that are still to come."""

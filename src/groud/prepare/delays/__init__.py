"""From dated reports to the problem and the triangle of a nowcast."""

"""Past nowcasts, scored against the reports that came later."""

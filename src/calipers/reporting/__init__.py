"""Results for people: plots, the HTML report, and the catalogue of metrics."""

"""From metrics to answers: scores with intervals, comparisons, findings and their results."""

"""From a metric and a design to estimates, intervals and tests."""

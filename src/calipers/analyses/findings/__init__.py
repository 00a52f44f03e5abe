"""What is wrong with a model, in words: the fact, its yardstick, and the next step.

A finding needs a test that respects the design, and an effect large enough to matter.
"""

from calipers.analyses.findings.diagnosis import findings, undercovered

__all__ = ["findings", "undercovered"]

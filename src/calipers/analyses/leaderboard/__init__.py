"""Which model is best over many tasks?"""

from calipers.analyses.leaderboard.board import Options, leaderboard, rank_dataset

__all__ = ["Options", "leaderboard", "rank_dataset"]

"""Which strategy finds good candidates sooner?"""

from calipers.analyses.campaign.following import campaign, follow_dataset

__all__ = ["campaign", "follow_dataset"]

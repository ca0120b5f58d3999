"""How well tracks agree with the truth, or with a lab's manual tracks. Match once, then score many times."""

from vivotrack.scoring.accuracy import cell_scores, cell_scores_by_target, depth_scores, identity_scores, point_scores
from vivotrack.scoring.matching import Matching, match
from vivotrack.scoring.summary import all_scores, score
from vivotrack.scoring.velocity import VelocityAgreement, velocity_agreement

__all__ = [
    "Matching",
    "VelocityAgreement",
    "all_scores",
    "cell_scores",
    "cell_scores_by_target",
    "depth_scores",
    "identity_scores",
    "match",
    "point_scores",
    "score",
    "velocity_agreement",
]

"""Why a point on tissue is, or is not, visible."""

STATUSES = ("seen", "covered", "out_of_view", "lost")
SEEN, COVERED, OUT_OF_VIEW, LOST = range(len(STATUSES))

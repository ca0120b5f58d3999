"""The model that says whether a point on tissue is in sight. Lengths are pixels of the tracker's view."""

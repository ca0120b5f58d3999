"""Write video in which the tissue stands still."""

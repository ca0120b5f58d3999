"""Prepare a microscope's frames: leave out blank ones, paint over burnt-in marks, and register them on the tissue."""

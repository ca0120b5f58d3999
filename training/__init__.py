"""Make the cell detector from random drawings. No real picture goes in. Lengths are pixels of the detector's input."""

"""Make the three learnt models from random drawings. No real picture goes in."""

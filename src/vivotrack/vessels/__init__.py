"""Find the vessels of one view: by flicker, by a glow, by their walls and the cells' paths, or from a drawing."""

"""The large network from which the cell detector learns."""

"""The network that finds surgical instruments. Colours are linear shares of white, as float32 RGB."""

"""What every other package shares: tracks, calibration, the video protocol and errors."""

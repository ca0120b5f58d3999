"""Turn tracks into the quantities that a lab reports."""

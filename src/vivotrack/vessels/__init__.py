"""Find a vessel's lumen and the axis of its flow."""

"""What would have saved most, worked out from the user's own requests."""

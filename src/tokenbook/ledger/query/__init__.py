"""What reports read from one snapshot."""

"""What has been spent of each budget, and who is told."""

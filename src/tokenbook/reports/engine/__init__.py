"""What all reports are built from. It knows no single report."""

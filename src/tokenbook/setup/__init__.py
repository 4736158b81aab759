"""`tokenbook setup`: changes to the user's own files and scheduler, each of which can be taken back."""

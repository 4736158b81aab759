"""Five-hour blocks, and the providers' own limits."""

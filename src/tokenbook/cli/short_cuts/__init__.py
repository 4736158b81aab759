"""Two ways in which the command answers sooner than the library."""

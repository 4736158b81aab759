"""The pages about files which were saved elsewhere."""

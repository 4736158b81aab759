"""One layout for each report, named like its builder in tokenbook.reports."""

"""One layout for each report. Those in the catalog are named like their builders in tokenbook.reports."""

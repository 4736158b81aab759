"""Files that people save from other programs: bills, Cursor's export and ccusage's reports."""

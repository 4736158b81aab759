"""From changed logs to stored segments."""

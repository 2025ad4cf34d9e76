"""What must run again before an edit takes effect."""

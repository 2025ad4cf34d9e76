"""What the user's running code and names hold."""

"""What each figure shows, prepared once for the page and for matplotlib."""

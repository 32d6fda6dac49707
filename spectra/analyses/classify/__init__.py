"""Classification, with "none of these" as an answer."""

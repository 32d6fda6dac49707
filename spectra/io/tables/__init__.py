"""Delimited text and worksheets that no vendor reader claims."""

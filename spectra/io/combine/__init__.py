"""From the records of many files to one labelled set of samples."""

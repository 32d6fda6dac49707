"""Words, figures, the page and the workbook, all from a results tree alone."""

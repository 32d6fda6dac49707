"""Finding the files, telling their formats, and reading each once."""

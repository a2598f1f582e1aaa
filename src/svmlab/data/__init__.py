"""Data: sources, file readers, what each column means, and splits."""

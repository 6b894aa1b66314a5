"""From a table to checked columns of numbers."""

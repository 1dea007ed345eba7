"""From a user's file to a table of cells, with a module for each format."""

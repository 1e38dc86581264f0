"""What a run produces: the verdict, the selection, and the data behind charts."""

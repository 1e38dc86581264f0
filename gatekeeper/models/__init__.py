"""A manifest's `model`: its files, the rows that it is handed, and the predictions it makes."""

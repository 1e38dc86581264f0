"""Small helpers that every layer may use: errors, formatting, files, memory and threads."""

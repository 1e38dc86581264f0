"""The client of a server. It needs no extra, and judges nothing itself."""

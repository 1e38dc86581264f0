"""Tables from any source: finding columns, typing their text, and pairing rows by id."""

"""Every command and kind of input, at a usual size and at ten times that."""

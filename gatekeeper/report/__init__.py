"""Reports. Each format is a module whose `render` is a pure function of the verdict."""

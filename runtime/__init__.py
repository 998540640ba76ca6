"""Running a compiled kernel on a real chip."""

"""What the rules of several dialects are built from. No module here holds a rule."""

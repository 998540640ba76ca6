"""What Python knows of a Mosaic GPU module beyond its ops: its parts, and its inline PTX."""

"""The public functions, and what joins the parts."""

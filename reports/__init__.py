"""Will a kernel fit, what does each line cost, and what should change. Reports are plain data."""

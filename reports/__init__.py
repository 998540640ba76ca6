"""Will a kernel fit, what does each line cost, and what should change.

A backend's folder works the answers out. The modules beside this one draw them for any backend.
"""

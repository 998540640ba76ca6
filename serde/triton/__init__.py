"""The files that hold Triton IR. The IR itself is plain text, with no envelope."""

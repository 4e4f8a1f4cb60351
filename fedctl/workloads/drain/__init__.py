"""`fedctl drain` and its reverse. All progress is kept on the bindings, so any run continues any other."""

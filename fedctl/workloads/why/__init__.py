"""`fedctl why`: the chain from an object to its Pods on the members, with a module for each link."""

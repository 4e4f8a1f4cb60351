"""`fedctl certs rotate-ca`: replacing the CAs and the ServiceAccount key."""

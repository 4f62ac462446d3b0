"""Which areas to audit next."""

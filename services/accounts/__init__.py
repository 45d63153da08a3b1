"""Users, and the ways in which they sign in: passwords, tokens, OAuth and single sign-on."""

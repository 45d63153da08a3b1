"""The tables, and the connections and transactions that reach them."""

"""The rules of the product. Every interface calls these, so each rule exists once."""

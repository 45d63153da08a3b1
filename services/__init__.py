"""The business logic. Every interface calls these services, so each rule exists once."""

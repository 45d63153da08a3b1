"""The rules. Every door calls these, so each rule exists once."""

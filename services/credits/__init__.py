"""Teams' credits: grants, charges and usage reports."""

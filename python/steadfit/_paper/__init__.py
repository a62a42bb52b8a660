"""The table of a paper, whose lines a forest plot shares."""

"""A module for each suite that bears on a claim: what the figures of its newest record must show."""

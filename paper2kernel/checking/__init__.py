"""From a paper's inventory to its stored results, and their summary."""

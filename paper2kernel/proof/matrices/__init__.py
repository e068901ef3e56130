"""Matrices, as papers write them. The core knows none: each is a recipe for a term about one entry.

axes       which rows and columns a matrix has
terms      what can be said, with shapes checked
entries    what it means: the term that the core checks
named      matrices that have a name, and perhaps a definition
functions  diag, rowsum and the like
printing   how it is shown
reading    when a statement about one entry may be shown as one about matrices
"""

"""The modules of theorems that belong to no paper, by the first word of their ids."""

from . import lemmas, triangles

LIBRARY = {"lemmas": lemmas, "triangles": triangles}

"""The trusted core. A proof is only as good as these files, sympy's polynomial arithmetic and z3.

    terms        what can be said: inert trees over the reals, and definitions
    functions    exp, log, sqrt and the like, with their laws, domains and derivatives
    signs        signs that can be read off a term
    solver       side conditions and inequalities, by z3
    normal       equations, by a normal form in sympy
    definitions  when a term has a value, and what a defined symbol stands for
    calculus     partial derivatives
    rules        the only source of theorems

A theorem holds for every value of its free symbols. Where a term has no value (a zero denominator, the log of zero,
the maximum of nothing, a loop's start at minus infinity) it stands for some real number that no rule knows, and
`rules.certify` refuses a statement that could meet one, in any pass of any loop.
Nothing outside this package can make a theorem. From outside it takes only limits, messages and what to try first.
"""

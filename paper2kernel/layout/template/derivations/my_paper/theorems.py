"""The running mean. Indices start at 0, and a loop's state at j is that after j inputs."""

from paper2kernel.proof import Array, Eq, Proof, Sum, indices, loop, split, theorem

i, j = indices("i j")
x = Array("x")

mu = loop(r"\mu", j, start=0, step=lambda mu: mu[j] + (x[j] - mu[j]) / (j + 1))


@theorem("my_paper.running_mean", Eq(mu[j], Sum(i, 0, j, x[i]) / j), given=[j >= 1])
def running_mean(proof: Proof) -> None:
    """After j inputs, the state is their mean."""
    base, step = proof.induction(j, start=1)
    base.conclude("The first update moves all the way to the first input.", by=mu)
    step.equals((j * mu[j] + x[j]) / (j + 1), "The update, over one denominator.", by=mu)
    step.equals((Sum(i, 0, j, x[i]) + x[j]) / (j + 1), "The induction hypothesis.", by=step.hypothesis)
    step.equals(Sum(i, 0, j + 1, x[i]) / (j + 1), "The new input joins the sum.", by=split(j))

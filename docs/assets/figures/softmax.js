// impl/online_softmax/reference.py in float32, and how the figures read and write its numbers.
p2k.softmax = (() => {
  const f32 = Math.fround;
  const exp = (x) => f32(Math.exp(f32(x)));
  const EMPTY = { m: -Infinity, d: 0 };

  /** Algorithm 1: the sum after each input, and the probabilities. */
  function naive(x) {
    let d = 0;
    const sums = x.map((x_j) => (d = f32(d + exp(x_j))));
    return { d: sums, y: x.map((x_i) => f32(exp(x_i) / d)) };
  }

  /** Algorithm 3 as printed: the maximum and the sum after each input, and the probabilities. */
  function online(x) {
    let { m, d } = EMPTY;
    const steps = x.map((x_j) => {
      const m_new = Math.max(m, x_j);
      d = f32(f32(d * exp(m - m_new)) + exp(x_j - m_new));
      m = m_new;
      return { m, d };
    });
    return { m: steps.map((s) => s.m), d: steps.map((s) => s.d), y: x.map((x_i) => f32(exp(x_i - m) / d)) };
  }

  const finiteShift = (m) => (Number.isFinite(m) ? m : 0);

  /** Equation 4, extended so that EMPTY is its identity. */
  function merge(a, b) {
    const m = Math.max(a.m, b.m);
    const repaired = (state) => f32(state.d * exp(state.m - finiteShift(m)));
    return { m, d: f32(repaired(a) + repaired(b)) };
  }

  /** The state of some inputs, straight from its definition. */
  function normalizer(x) {
    const m = Math.max(...x);
    return { m, d: x.reduce((d, x_j) => f32(d + exp(x_j - finiteShift(m))), 0) };
  }

  /** The numbers in a text, or a RangeError that says what to type. */
  function parse(text) {
    return (text.replaceAll("−", "-").match(/[^\s,]+/g) ?? []).map((word) => {
      if (/^-(inf|∞)$/i.test(word)) return -Infinity;
      if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word)) {
        throw new RangeError(`“${word}” is not a number that works here. Write one like 3, -0.5, 1e2 or -inf.`);
      }
      if (!Number.isFinite(f32(word))) throw new RangeError(`${word} is beyond float32, which ends at ±3.4e38.`);
      return f32(word);
    });
  }

  const typeset = (text) => text.replace("Infinity", "∞").replace("+", "").replaceAll("-", "−");

  /** An input or a maximum, in the fewest digits that tell it from every other float32. */
  function exact(x) {
    const short = p2k.range(9).map((i) => Number(x.toPrecision(i + 1))).find((near) => f32(near) === x) ?? x;
    const [plain, scientific] = [String(short), short.toExponential()];
    return typeset(plain.length > 7 && scientific.length < plain.length ? scientific : plain);
  }

  /** A result, rounded to few characters. */
  function brief(x) {
    const size = Math.abs(x);
    let text = String(Number(x.toFixed(size < 10 ? 3 : size < 100 ? 2 : 1)));
    if (size >= 1e5 || (size > 0 && size < 1e-3)) text = x.toExponential(1);
    return typeset(text);
  }

  /** e to the power of a, or of a − b, as an element. */
  function power(a, b) {
    const exponent = b === undefined ? exact(a) : `${exact(a)} − ${b < 0 ? `(${exact(b)})` : exact(b)}`;
    return p2k.html("span.power", {}, "e", p2k.html("sup", {}, exponent));
  }

  return { EMPTY, exp, finiteShift, naive, online, merge, normalizer, parse, exact, brief, power };
})();

// The curves of a command's own sections: shares along named steps, the first with a band.

function drawShares(holder, { title, along, steps, lines: named, lower, upper }) {
  const [names, lines] = [named.map(([name]) => name), Object.fromEntries(named)];
  const band = (at) => (lower ? ` (${styles.percent(lower[at])} to ${styles.percent(upper[at])})` : "");
  const chart = createChart(holder, 280, title, {
    left: 52, right: 20,
    explain: (at) => [tipLine(along, steps[at]), ...names.map((name, nth) => tipLine(name, styles.percent(lines[name][at]) + (nth ? "" : band(at))))],
  });
  const [from, to] = chart.across;
  const x = (at) => from + 14 + ((to - from - 14) * at) / (steps.length - 1);
  const y = axis([0, range([1], ...Object.values(lines), upper ?? [])[1]], chart.up);
  chart.vertical(y, "", styles.percent);
  const stride = [1, 2, 5, 10, 20, 50, 100].find((each) => x(each) - x(0) > 12 + 7 * steps.at(-1).length) ?? 100;
  steps.forEach((step, at) => at % stride || chart.text(x(at), 256, step));
  chart.text((from + to) / 2, 275, along);
  const points = (values) => values.map((value, at) => [x(at), y(value), at]);
  if (lower) chart.lines("band", [[...points(lower), ...points(upper).reverse()]]);
  [...names.entries()].reverse().forEach(([nth, name]) => {
    const shade = nth ? "quiet" : "";
    chart.lines(`line ${shade}`, [points(lines[name])], 2);
    if (steps.length < 40) chart.lines(`dots ${shade}`, points(lines[name]).map((point) => [point, point]), 6);
    chart.points.push(...points(lines[name]));
    if (names.length < 2) return;
    const height = chart.up[0] - 16 * (names.length - nth);
    chart.lines(`line ${shade}`, [[[to - 24, height], [to, height]]], 2);
    chart.text(to - 30, height + 4, name, "end");
  });
}

function drawCurves() {
  document.querySelectorAll(".curve").forEach((holder, at) => drawShares(holder, data.curves[at]));
}

// The map itself: its dots, the groups' numbers, the view, and the dot under the pointer.

const RAMP = ["#fde725", "#bddf26", "#7ad151", "#44bf70", "#22a884", "#21918c", "#2a788e", "#355f8d", "#414487", "#440154"];
const GREY = "#bbbbbb", FAINT = "#dddddd";
const PLOTLY_SHAPES = { triangle: "triangle-up" };
const SVG_POINTS = 8000, NUMBERED_GROUPS = 60, REACH_PIXELS = 14, CLOSEST_VIEW = 0.15;

const hasWebGL = Boolean(document.createElement("canvas").getContext("webgl"));
const layout = {
  margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, hovermode: false, dragmode: "pan",
  xaxis: { visible: false }, yaxis: { visible: false },
};
let drawnRows = [];

function symbolOf(shade, code) {
  if (code < 0) return [GREY, "circle"];
  return shade?.ends ? [RAMP[code], "circle"] : data.symbols[code % data.symbols.length];
}

function traces() {
  // A trace for each symbol draws many times faster than a symbol for each point.
  const { shade, selected } = state, lit = new Set(selected), UNLIT = -2;
  drawnRows = hasWebGL ? allRows : [...new Set([...(selected ?? []).slice(0, SVG_POINTS / 2), ...allRows.slice(0, SVG_POINTS)])];
  const byCode = Map.groupBy(drawnRows, (row) => selected && !lit.has(row) ? UNLIT : (shade?.codes[row] ?? 0) % data.symbols.length);
  const size = (count) => Math.max(3, Math.min(12, 40 / count ** 0.25));
  return [...byCode].sort(([a], [b]) => a - b).map(([code, rows]) => {
    const [color, shape] = code === UNLIT ? [FAINT, "circle"] : symbolOf(shade, code);
    const count = selected && code !== UNLIT ? selected.length : allRows.length;
    return {
      type: hasWebGL ? "scattergl" : "scatter", mode: "markers",
      x: rows.map((row) => x[row]), y: rows.map((row) => y[row]),
      marker: { color, symbol: PLOTLY_SHAPES[shape] ?? shape, opacity: 0.85, size: size(count) * (shape === "triangle" ? 1.3 : 1) },
    };
  });
}

/** Each group's number stands at its most central row. A question mark follows that of an unproven group. */
function groupNumbers(level) {
  const members = Map.groupBy(allRows, (row) => level.codes[row]);
  const groups = [...level.byNumber.values()].filter((group) => members.has(group.number)).slice(0, NUMBERED_GROUPS);
  return groups.map(({ number, separated }) => {
    const rows = members.get(number).slice(0, 101);
    const distances = rows.map((row) => rows.reduce((sum, other) => sum + Math.hypot(x[row] - x[other], y[row] - y[other]), 0));
    const middle = rows[distances.indexOf(Math.min(...distances))];
    const look = { showarrow: false, bgcolor: "rgba(255,255,255,0.85)", xshift: 14, yshift: 14, font: { color: "#000" } };
    return { x: x[middle], y: y[middle], text: `<b>${number}${separated === false ? "?" : ""}</b>`, ...look };
  });
}

function draw() {
  layout.annotations = state.level ? (state.level.annotations ??= groupNumbers(state.level)) : [];
  layout.selections = [];
  return Plotly.react("map", traces(), layout, { scrollZoom: true, displayModeBar: false, responsive: true, doubleClick: false, showTips: false });
}

/** Sets the view around these rows, for the next `draw`. It keeps some surroundings, and the map's proportions. */
function aimAt(rows) {
  const extent = (values, some) => some.reduce(([low, high], row) => [Math.min(low, values[row]), Math.max(high, values[row])], [Infinity, -Infinity]);
  const axes = [[layout.xaxis, x], [layout.yaxis, y]].map(([axis, values]) => {
    const [low, high] = extent(values, rows), [least, most] = extent(values, allRows);
    return { axis, middle: (low + high) / 2, span: high - low, whole: most - least || 1 };
  });
  const zoom = Math.max(CLOSEST_VIEW, ...axes.map(({ span, whole }) => span / whole));
  for (const { axis, middle, whole } of axes) axis.range = [middle - 0.55 * zoom * whole, middle + 0.55 * zoom * whole];
}

/** The nearest dot within reach of the pointer, if there is one. Plotly's own hover cannot prefer the lit ones. */
function rowAt({ clientX, clientY }) {
  const box = $("map").getBoundingClientRect(), [left, right] = layout.xaxis.range, [bottom, top] = layout.yaxis.range;
  const nearest = (rows) => {
    let best, least = REACH_PIXELS ** 2;
    for (const row of rows) {
      const across = box.left + box.width * (x[row] - left) / (right - left) - clientX;
      const down = box.top + box.height * (top - y[row]) / (top - bottom) - clientY;
      if (across ** 2 + down ** 2 < least) [best, least] = [row, across ** 2 + down ** 2];
    }
    return best;
  };
  return nearest(state.selected ?? []) ?? nearest(drawnRows);
}

/** Not plotly's own list of points: without WebGL, only some of the rows are drawn. */
function enclosedRows({ range, lassoPoints: loop }) {
  const between = (value, [a, b]) => (value - a) * (value - b) <= 0;
  if (range) return allRows.filter((row) => between(x[row], range.x) && between(y[row], range.y));
  const crosses = (row, end) => {
    const [x0, y0, x1, y1] = [loop.x.at(end - 1), loop.y.at(end - 1), loop.x[end], loop.y[end]];
    return y0 > y[row] !== y1 > y[row] && x[row] < x0 + (x1 - x0) * (y[row] - y0) / (y1 - y0);
  };
  return allRows.filter((row) => loop.x.reduce((inside, _, end) => inside !== crosses(row, end), false));
}

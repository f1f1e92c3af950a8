// Users' text is only ever set as textContent. None goes to plotly, which would read tags in it.
const RAMP = ["#fde725", "#bddf26", "#7ad151", "#44bf70", "#22a884", "#21918c", "#2a788e", "#355f8d", "#414487", "#440154"];
const GREY = "#bbbbbb", FAINT = "#dddddd";
const SVG_POINTS = 8000, LISTED_CLASSES = 200, LISTED_ROWS = 50, HOVERED_COLUMNS = 12, NUMBERED_GROUPS = 60;

const $ = (id) => document.getElementById(id);
const counted = (count) => count.toLocaleString("en");
const data = JSON.parse($("content").textContent);
const [x, y, inputRows] = await Promise.all([data.x, data.y, data.rows].map(unpacked));
const shades = await Promise.all(data.shades.map(async (shade, place) => {
  const groups = data.levels[place];
  const names = groups?.map((group, number) => `${number} · ${group.name}`) ?? shade.names;
  return { ...shade, groups, names, values: await unpacked(shade.values) };
}));
const all = [...x.keys()];
const hasWebGL = Boolean(document.createElement("canvas").getContext("webgl"));
const axis = () => ({ visible: false, range: null });
const layout = { margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, hovermode: "closest", dragmode: "pan", xaxis: axis(), yaxis: axis() };
const state = { shade: shades[data.recommended], level: data.levels.length ? shades[data.recommended] : null, selected: null };

async function unpacked(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Float32Array(await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function entry(text, remark, onclick, colour) {
  const swatch = colour ? [element("i", { style: `background: ${colour}` })] : [];
  const parts = [...swatch, element("span", {}, text), element("small", {}, remark)];
  return element("button", { className: "entry", onclick, disabled: !onclick }, ...parts);
}

function shown(shade, value) {
  if (shade.names) return shade.names[value] ?? (shade.groups ? "noise" : shade.kind === "column" ? "other" : "none");
  if (shade.kind === "date") return new Date((value + 0.01) * 864e5).toISOString().slice(0, 10);
  return String(Number(value.toPrecision(6)));
}

// Colours

function ends(shade) {
  const sorted = shade.values.toSorted(), outliers = Math.floor(sorted.length / 100);
  const trimmed = [sorted[outliers], sorted.at(-1 - outliers)];
  return trimmed[0] < trimmed[1] ? trimmed : [sorted[0], sorted.at(-1)];
}

function colourScale(shade) {
  if (!shade) return () => data.palette[0];
  if (shade.names) return (code) => code < 0 ? GREY : shade.groups?.[code].colour ?? data.palette[code % data.palette.length];
  const [low, high] = ends(shade), last = RAMP.length - 1;
  return (value) => RAMP[Math.max(0, Math.min(last, Math.round(last * (value - low) / (high - low || 1))))];
}

function colourBy(shade) {
  state.shade = shade;
  if (shade?.groups) state.level = shade;
  $("colour").value = shades.indexOf(shade);
  $("legend").replaceChildren(...(shade ? [element("h2", {}, shade.title), ...(shade.names ? classes : ramp)(shade)] : []));
  return draw();
}

function classes(shade) {
  const sizes = new Map(), colour = colourScale(shade);
  for (const code of shade.values) sizes.set(code, (sizes.get(code) ?? 0) + 1);
  const listed = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a)).slice(0, LISTED_CLASSES);
  return listed.sort((a, b) => (a < 0) - (b < 0) || a - b).map((code) =>
    entry(shown(shade, code), counted(shade.groups?.[code]?.size ?? sizes.get(code)), () => choose(shade, code), colour(code)));
}

function ramp(shade) {
  const [low, high] = ends(shade).map((value) => shown(shade, value));
  return [element("div", { className: "ramp", style: `background: linear-gradient(to right, ${RAMP})` }), entry(low, high)];
}

// The map

function traces() {
  // A trace for each colour draws many times faster than a colour for each point.
  const { shade, selected } = state, colour = colourScale(shade), chosen = new Set(selected);
  const byColour = new Map([FAINT, GREY, ...RAMP, ...data.palette].map((own) => [own, []]));
  const rows = hasWebGL ? all : new Set([...(selected ?? []).slice(0, SVG_POINTS / 2), ...all.slice(0, SVG_POINTS)]);
  for (const row of rows) byColour.get(selected && !chosen.has(row) ? FAINT : colour(shade?.values[row])).push(row);
  const size = (count) => Math.max(3, Math.min(12, 40 / count ** 0.25));
  return [...byColour].filter(([, own]) => own.length).map(([color, own]) => ({
    type: hasWebGL ? "scattergl" : "scatter", mode: "markers", hoverinfo: "none", customdata: own,
    x: own.map((row) => x[row]), y: own.map((row) => y[row]),
    marker: { color, opacity: 0.85, size: size(selected && color !== FAINT ? selected.length : all.length) },
  }));
}

function groupNumbers(level) {
  const members = level.groups.slice(0, NUMBERED_GROUPS).map(() => []);
  level.values.forEach((code, row) => members[code]?.length < 101 && members[code].push(row));
  return members.flatMap((rows, code) => {
    const far = (row) => rows.reduce((sum, other) => sum + Math.hypot(x[row] - x[other], y[row] - y[other]), 0);
    const sums = rows.map(far), middle = rows[sums.indexOf(Math.min(...sums))];
    const look = { showarrow: false, bgcolor: "rgba(255,255,255,0.85)", xshift: 14, yshift: 14, font: { color: "#000" } };
    return rows.length ? [{ x: x[middle], y: y[middle], text: `<b>${code}</b>`, ...look }] : [];
  });
}

function draw() {
  layout.annotations = state.level ? (state.level.numbers ??= groupNumbers(state.level)) : [];
  layout.selections = [];
  return Plotly.react("map", traces(), layout, { scrollZoom: true, displayModeBar: false, responsive: true, doubleClick: false, showTips: false });
}

function wholeMap() {
  for (const [own, values] of [[layout.xaxis, x], [layout.yaxis, y]]) {
    const sorted = values.toSorted(), margin = (sorted.at(-1) - sorted[0]) / 20 || 1;
    own.range = [sorted[0] - margin, sorted.at(-1) + margin];
  }
}

function hover({ points: [{ customdata: row }], event }) {
  const columns = shades.filter((shade) => ["column", "date"].includes(shade.kind)).slice(0, HOVERED_COLUMNS);
  const results = shades.filter((shade) => shade.kind === "result" && !shade.groups);
  const told = [...new Set([state.level, state.shade, ...results, ...columns])].filter(Boolean);
  const lines = told.map((shade) => `${shade.title}: ${shown(shade, shade.values[row])}`);
  const tip = Object.assign($("tip"), { hidden: false });
  tip.textContent = [`${data.id_name}: ${data.ids[row]}`, data.texts?.[row], ...lines].filter(Boolean).join("\n");
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  tip.style.left = "0";
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
}

// Selections

function select(rows, details = rowList(rows ?? [])) {
  state.selected = rows;
  $("count").textContent = rows ? `${counted(rows.length)} selected` : `${counted(all.length)} rows`;
  $("clear").disabled = !rows;
  $("save").disabled = !rows?.length;
  $("details").replaceChildren(...details);
  return draw();
}

function rowList(rows) {
  const listed = rows.slice(0, LISTED_ROWS).map((row) => {
    const group = state.level ? shown(state.level, state.level.values[row]) : "";
    return entry([data.ids[row], data.texts?.[row]].filter(Boolean).join(": "), data.texts ? "" : group, () => select([row]));
  });
  return rows.length > LISTED_ROWS ? [...listed, entry(`and ${counted(rows.length - LISTED_ROWS)} more`, "")] : listed;
}

function choose(shade, code) {
  const group = shade.groups?.[code];
  const markers = group?.markers.map(([feature, text, title]) => {
    const own = shades.find((other) => other.kind !== "result" && other.title === title);
    return entry(feature, text, own && (() => select(null, [...$("details").children]).then(() => colourBy(own))));
  });
  const details = group && [element("h2", {}, `Markers of group ${shown(shade, code)}`), ...markers];
  select(all.filter((row) => shade.values[row] === code), details);
}

function search() {
  const words = $("search").value.trim().toLowerCase(), holds = (text) => text?.toLowerCase().includes(words);
  const exact = (row) => data.ids[row].toLowerCase() === words;
  select(words ? all.filter((row) => holds(data.ids[row]) || holds(data.texts?.[row])).sort((a, b) => exact(b) - exact(a)) : null);
}

function enclosed({ range, lassoPoints: loop }) {
  // Not plotly's own list of points: without WebGL, only some of the rows are drawn.
  const between = (value, [a, b]) => (value - a) * (value - b) <= 0;
  if (range) return all.filter((row) => between(x[row], range.x) && between(y[row], range.y));
  const crosses = (row, end) => {
    const [x0, y0, x1, y1] = [loop.x.at(end - 1), loop.y.at(end - 1), loop.x[end], loop.y[end]];
    return y0 > y[row] !== y1 > y[row] && x[row] < x0 + (x1 - x0) * (y[row] - y0) / (y1 - y0);
  };
  return all.filter((row) => loop.x.reduce((inside, _, end) => inside !== crosses(row, end), false));
}

function csvCell(text) {
  // As in tables/writing.py: what a spreadsheet would run as a formula gets a leading apostrophe.
  const formula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text);
  const safe = formula ? `'${text}` : text;
  return /[",;\t\r\n]|^$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function save() {
  const ids = state.selected.toSorted((a, b) => inputRows[a] - inputRows[b]).map((row) => data.ids[row]);
  const file = new Blob([data.id_name, ...ids].map((text) => `${csvCell(text)}\n`), { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "selection.csv" }).click();
}

// The start

const SECTIONS = { Results: ["result"], Columns: ["column", "date"], "Marker genes": ["gene"], "Marker words": ["word"] };
$("colour").append(new Option("nothing", -1));
for (const [label, kinds] of Object.entries(SECTIONS)) {
  const options = shades.flatMap((shade, place) => kinds.includes(shade.kind) ? [new Option(shade.title, place)] : []);
  if (options.length) $("colour").append(element("optgroup", { label }, ...options));
}
$("thinned").textContent = [
  all.length < data.total && `It holds ${counted(all.length)} of the ${counted(data.total)} rows, chosen so that small groups stay; searches and selections reach only those. map.csv has all.`,
  !hasWebGL && all.length > SVG_POINTS && `This browser has no WebGL, so ${counted(SVG_POINTS)} rows are drawn; selections include the others.`,
].filter(Boolean).join(" ");
const DRAGS = ["pan", "lasso", "select"];
for (const dragmode of DRAGS) {
  $(dragmode).onclick = () => {
    for (const own of DRAGS) $(own).ariaPressed = own === dragmode;
    Plotly.relayout("map", { dragmode });
  };
}
let typing;
$("search").oninput = () => { clearTimeout(typing); typing = setTimeout(search, 200); };
$("colour").onchange = () => colourBy(shades[$("colour").value]);
$("reset").onclick = () => { wholeMap(); draw(); };
$("clear").onclick = () => { $("search").value = ""; select(null); };
$("save").onclick = save;

wholeMap();
const map = await colourBy(state.shade);
map.on("plotly_hover", hover);
map.on("plotly_unhover", () => { $("tip").hidden = true; });
map.on("plotly_click", ({ points: [{ customdata: row }] }) => state.level ? choose(state.level, state.level.values[row]) : select([row]));
// Plotly is still drawing its own selection when it tells of it.
map.on("plotly_selected", (event) => (event?.range || event?.lassoPoints) && setTimeout(() => select(enclosed(event))));
$("count").textContent = `${counted(all.length)} rows`;

// Filling in the page, and connecting its controls.

const SECTIONS = { Results: ["level", "result"], Columns: ["column"], "Marker genes": ["gene"], "Marker words": ["word"] };
const DRAG_MODES = ["pan", "lasso", "select"];

document.title = [data.title, "blindtune map"].filter(Boolean).join(" · ");
$("title").textContent = data.title || "blindtune map";
$("verdict").textContent = data.verdict;
$("colour").append(new Option("nothing", -1));
for (const [label, kinds] of Object.entries(SECTIONS)) {
  const options = shades.flatMap((shade, place) => kinds.includes(shade.kind) ? [new Option(shade.title, place)] : []);
  if (label.startsWith("Marker")) options.sort((a, b) => a.text.localeCompare(b.text));
  if (options.length) $("colour").append(element("optgroup", { label }, ...options));
}
const withoutCells = shades.filter((shade) => shade.ends && !shade.cells).length;
$("limits").textContent = [
  allRows.length < data.usable_rows && `It holds ${counted(allRows.length)} of the ${counted(data.usable_rows)} rows, chosen so that small groups stay; searches and selections reach only those. map.csv has all.`,
  withoutCells && `For lack of room, ${withoutCells} of the columns or genes have colours but no values.`,
  !hasWebGL && allRows.length > SVG_POINTS && `This browser has no WebGL, so ${counted(SVG_POINTS)} rows are drawn; selections include the others.`,
].filter(Boolean).join(" ");

for (const dragmode of DRAG_MODES) {
  $(dragmode).onclick = () => {
    for (const mode of DRAG_MODES) $(mode).ariaPressed = mode === dragmode;
    Plotly.relayout("map", { dragmode });
  };
}
let typing;
$("search").oninput = () => { clearTimeout(typing); typing = setTimeout(search, 250); };
$("colour").onchange = () => colourBy(shades[$("colour").value]);
$("reset").onclick = () => { aimAt(allRows); draw(); };
$("clear").onclick = () => { $("search").value = ""; select(null); };
$("save").onclick = saveIds;
$("save-exact").onclick = saveExactIds;
$("save-edits").onclick = saveEdits;
$("undo").onclick = undoEdit;
$("save-hints").onclick = saveHints;
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

aimAt(allRows);
const map = await colourBy(state.shade);
let addsToSelection = false;
map.addEventListener("pointerdown", (event) => { addsToSelection = event.shiftKey; });
map.onmousemove = showTip;
map.onmouseleave = map.onwheel = () => { $("tip").hidden = true; };
map.onclick = (event) => {
  const row = rowAt(event);
  if (row !== undefined) selectClicked(row);
};
map.on("plotly_selected", (event) => {
  if (!event?.range && !event?.lassoPoints) return;
  const rows = new Set([...(addsToSelection && state.selected || []), ...enclosedRows(event)]);
  setTimeout(() => select(inInputOrder([...rows]))); // plotly is still drawing its own selection when it tells of it
});
light(null);

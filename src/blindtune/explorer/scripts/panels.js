// What stands beside the map: the legend, the panels of a group and of rows, and the tip at the pointer.

const LISTED_CLASSES = 200, LISTED_ROWS = 50, HOVERED_COLUMNS = 12, HOVERED_LENGTH = 300, LISTED_LENGTH = 120;

const paragraph = (text, className = "") => element("p", { className }, text);
const shortened = (text, length) => text?.length > length ? `${text.slice(0, length - 1)}…` : text;
const wholeWords = (text) => text.split(/(\s+)/).map((piece, place) => place % 2 ? piece : element("span", { className: "word" }, piece));

/** A line of a list. It is a button only if a click does something. */
function entry({ text, remark = "", tag, symbol, onclick, stacked }) {
  return element(onclick ? "button" : "div", { className: stacked ? "entry stacked" : "entry", onclick },
    ...(symbol ? [element("i", { className: symbol[1], style: `background: ${symbol[0]}` })] : []),
    element("span", { className: "text" }, ...wholeWords(text)),
    ...(tag ? [element("small", { className: "tag" }, tag)] : []),
    element("small", {}, remark));
}

function form(id, field, action, onsubmit) {
  const submit = (event) => { event.preventDefault(); onsubmit(field.value.trim()); };
  return element("form", { id, onsubmit: submit }, field, element("button", {}, action));
}

const textField = (label) => element("input", { placeholder: label, ariaLabel: label, required: true, pattern: ".*\\S.*" });

// The legend

function colourBy(shade) {
  const isNewLevel = shade?.groups && shade !== state.level;
  state.shade = shade;
  if (shade?.groups) state.level = shade;
  $("colour").value = shades.indexOf(shade);
  $("legend").replaceChildren(...(shade ? [element("h2", {}, shade.title), ...(shade.ends ? rampLegend : classLegend)(shade)] : []));
  if (state.level) showEdits();
  // A group belongs to its level. Other selections stay, and are listed with their new groups.
  return isNewLevel ? select(state.group === null ? state.selected : null) : draw();
}

function classLegend(shade) {
  const members = Map.groupBy(allRows, (row) => shade.codes[row]);
  const codes = [...members.keys()].sort((a, b) => members.get(b).length - members.get(a).length);
  const lines = codes.slice(0, LISTED_CLASSES).sort((a, b) => (a < 0) - (b < 0) || a - b).map((code) => {
    const group = shade.byNumber?.get(code);
    const noise = shade.groups && data.usable_rows - shade.groups.reduce((sum, { size }) => sum + size, 0);
    return entry({
      text: className(shade, code),
      tag: group && { false: "unproven", null: "untested" }[group.separated],
      remark: counted(group?.size ?? noise ?? members.get(code).length),
      symbol: symbolOf(shade, code),
      onclick: () => group ? selectGroup(code) : select(members.get(code)),
    });
  });
  return codes.length > LISTED_CLASSES ? [...lines, paragraph(`and ${counted(codes.length - LISTED_CLASSES)} smaller ones`)] : lines;
}

function rampLegend(shade) {
  const gaps = rowsWith(shade, -1);
  return [
    element("div", { className: "ramp", style: `background: linear-gradient(to right, ${RAMP})` }),
    entry({ text: shade.ends[0], remark: shade.ends[1] }),
    ...(gaps.length ? [entry({ text: "no value", remark: counted(gaps.length), symbol: symbolOf(shade, -1), onclick: () => select(gaps) })] : []),
    ...(shade.kind === "gene" ? [paragraph("Colours show normalised expression. Hover for a cell's value in the input.")] : []),
  ];
}

// A group

function groupPanel(group) {
  const others = [...state.level.byNumber.keys()].filter((number) => number !== group.number);
  const choice = element("select", { ariaLabel: "The group to merge it with" },
    ...others.map((number) => new Option(className(state.level, number), number, false, number === group.sibling)));
  return [
    element("h2", {}, ...wholeWords(`Group ${className(state.level, group.number)}`)),
    evidence(group),
    form("naming", textField("A name for this group"), "Name", (name) => nameGroup(group.number, name)),
    ...(others.length ? [form("merging", choice, "Merge", (other) => mergeGroups(group.number, Number(other)))] : []),
    hintForm(rowsWith(state.level, group.number)),
    ...(group.parts.length > 1 ? [] : [
      ...(group.follows_batch ? [paragraph("Its batches hold hardly any other rows, so these markers may be those of the batches.", "warning")] : []),
      ...titled("Markers against all other rows", group.markers.map(markerEntry)),
      ...titled(`Against its nearest sibling, group ${group.sibling}`, group.sibling_markers.map(markerEntry)),
      ...titled("Typical texts", group.examples.map((text) => paragraph(text))),
    ]),
  ];
}

const titled = (title, lines) => lines.length ? [element("h3", {}, title), ...lines] : [];

function evidence({ parts, separated, p_value: pValue }) {
  if (parts.length > 1) return paragraph(`Merged here from groups ${parts.join(", ")}. blindtune revise will find its markers.`);
  if (separated === null) return paragraph("It was not tested against its neighbours.");
  const figure = pValue === null ? "" : pValue < 0.001 ? " (p < 0.001)" : ` (p = ${Number(pValue.toPrecision(2))})`;
  return separated
    ? paragraph(`A test shows that it is separate from its nearest neighbour${figure}.`)
    : paragraph(`Unproven: the test did not part it from its nearest neighbour${figure}. The two may be one continuous population.`, "warning");
}

function markerEntry({ feature, text, shade: title }) {
  const shade = shades.find((other) => other.title === title && !["level", "result"].includes(other.kind));
  const show = () => { light(null); colourBy(shade); };
  return entry({ text: feature, remark: text, onclick: shade && show, stacked: true });
}

// Rows

function hintForm(rows) {
  return form("hinting", textField(rows.length > 1 ? "A class for these rows" : "A class for this row"), "Add hint", (hint) => setHints(rows, hint));
}

function rowsPanel(rows) {
  return [...(levels.length ? [hintForm(rows)] : []), ...(rows.length > 1 ? rowList(rows) : rowCard(rows[0]))];
}

function rowList(rows) {
  const lines = rows.slice(0, LISTED_ROWS).map((row) => entry({
    text: data.ids[row],
    remark: shortened(data.texts?.[row], LISTED_LENGTH) ?? (state.level && cellText(state.level, row)),
    onclick: () => showRows([row]),
    stacked: true,
  }));
  return rows.length > LISTED_ROWS ? [...lines, paragraph(`and ${counted(rows.length - LISTED_ROWS)} more`)] : lines;
}

function rowCard(row) {
  const [heading, ...lines] = rowFacts(row, Infinity, Infinity);
  return [element("h2", {}, heading), ...lines.map((line) => paragraph(line))];
}

function rowFacts(row, mostColumns, textLength) {
  const ofKind = (kind) => shades.filter((shade) => shade.kind === kind && cellText(shade, row) !== undefined);
  const told = new Set([state.level, state.shade, ...ofKind("result"), ...ofKind("column").slice(0, mostColumns)]);
  const cells = [...told].filter((shade) => shade && cellText(shade, row) !== undefined).map((shade) => `${shade.title}: ${cellText(shade, row)}`);
  const hint = hints.has(row) && `your hint: ${hints.get(row)}`;
  return [`${data.id_name}: ${data.ids[row]}`, shortened(data.texts?.[row], textLength), ...cells, hint].filter(Boolean);
}

function showTip(event) {
  const row = event.buttons ? undefined : rowAt(event), tip = $("tip");
  tip.hidden = row === undefined;
  if (tip.hidden) return;
  tip.textContent = rowFacts(row, HOVERED_COLUMNS, HOVERED_LENGTH).join("\n");
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  tip.style.left = "0";
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
}

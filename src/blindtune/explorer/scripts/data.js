// The page's content (`Content` in page.py), and what all scripts share.
// A "row" is a place in the page's lists; `inputRows` gives its number in the input.
// Users' text is only ever set as text. None goes to plotly, which would read tags in it.

const $ = (id) => document.getElementById(id);
const counted = (count) => count.toLocaleString("en");
const data = JSON.parse($("content").textContent);
const [x, y, inputRows, leftOut] = await Promise.all([data.x, data.y, data.rows, data.left_out].map(unpacked));
const allRows = [...x.keys()];
const shades = await Promise.all(data.shades.map(async (shade, place) => ({
  ...shade, ...data.levels[place], codes: await unpacked(shade.codes), cells: shade.cells && await unpacked(shade.cells),
})));
const levels = shades.filter((shade) => shade.kind === "level");
const state = {
  shade: shades[data.recommended], // what colours the map, if anything does
  level: levels[data.recommended], // the level that was shown last
  selected: null, // the rows that are lit
  group: null, // the number of the group whose panel is open
};

const unsaved = new Set(); // "edits" and "hints", while leaving the page would lose some

async function unpacked({ type, data: text }) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  const content = new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
  return type === "texts" ? content.json() : new window[`${type}Array`](await content.arrayBuffer());
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const rowsWith = (shade, code) => allRows.filter((row) => shade.codes[row] === code);
const inInputOrder = (rows) => rows.toSorted((a, b) => inputRows[a] - inputRows[b]);

function className(shade, code) {
  if (shade.groups) return code < 0 ? "in no group" : `${code} · ${shade.byNumber.get(code).name}`;
  return shade.names[code] ?? (shade.kind === "word" ? "lacks the word" : "(empty)");
}

/** A row's cell as the input has it, or undefined if the page had no room for that column's cells. */
function cellText(shade, row) {
  return shade.ends ? shade.cells?.[row].replace(/^$/, "(empty)") : className(shade, shade.codes[row]);
}

function download(name, text) {
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/plain" })), download: name }).click();
}

function csvText(lines) {
  const cell = (text) => {
    // As in tables/writing.py: what a spreadsheet would run as a formula gets a leading apostrophe.
    const formula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text);
    const safe = formula ? `'${text}` : text;
    return /[",;\t\r\n]|^$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  return lines.map((line) => `${line.map(cell).join(",")}\n`).join("");
}

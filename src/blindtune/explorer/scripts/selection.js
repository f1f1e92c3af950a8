// Lighting rows, finding them by a search, and saving their ids.

const wordSegmenter = new Intl.Segmenter(undefined, { granularity: "word" });

function light(rows) {
  state.selected = rows;
  $("count").textContent = rows ? `${counted(rows.length)} selected` : `${counted(allRows.length)} rows`;
  $("clear").disabled = !rows && state.group === null;
  $("save").disabled = $("save-exact").disabled = !rows;
}

function select(rows, notes = []) {
  state.group = null;
  light(rows?.length ? rows : null);
  $("details").replaceChildren(...notes.map((note) => paragraph(note, "warning")), ...(rows?.length ? rowsPanel(rows) : []));
  return draw();
}

function selectGroup(number) {
  state.group = number;
  light(rowsWith(state.level, number));
  $("details").replaceChildren(...groupPanel(state.level.byNumber.get(number)));
  $("details").scrollTop = 0;
  return draw();
}

function showRows(rows, notes) {
  if (rows.length) aimAt(rows);
  return select(rows, notes);
}

function selectClicked(row) {
  const group = state.level?.codes[row] ?? -1, isPicked = state.group === null && state.selected?.includes(row);
  return group < 0 || isPicked ? select([row]) : selectGroup(group);
}

const folded = (text) => text.normalize("NFC").toLowerCase().replaceAll("\u2019", "'");

function hasWord(text, word) {
  const isBoundary = (place) => place === text.length || wordSegmenter.segment(text).containing(place).index === place;
  for (let start = text.indexOf(word); start >= 0; start = text.indexOf(word, start + 1)) {
    if (isBoundary(start) && isBoundary(start + word.length)) return true;
  }
  return false;
}

/** The rows of that id; or else those that have all of its words; or else those whose id holds it. With notes. */
function find(query) {
  const sought = folded(query), rowsWhere = (test) => inInputOrder(allRows.filter(test));
  for (const isSought of [(id) => id === query, (id) => folded(id) === sought]) {
    const rows = rowsWhere((row) => isSought(data.ids[row]));
    if (rows.length) return [rows, []];
    if (leftOut.some(isSought)) return [[], [`${query} was left out of the study, so it is not on the map. The report's notes say why.`]];
  }
  const notes = [
    data.cut_at && `Only the first ${counted(data.cut_at)} characters of each text were searched.`,
    allRows.length + leftOut.length < data.input_rows && `This page holds only ${counted(allRows.length)} of the ${counted(data.input_rows)} rows.`,
  ].filter(Boolean);
  const words = sought.split(/\s+/), withWords = rowsWhere((row) => {
    const text = folded(`${data.ids[row]}\n${data.texts?.[row] ?? ""}`);
    return words.every((word) => hasWord(text, word));
  });
  if (withWords.length) return [withWords, notes];
  const inIds = data.has_id ? rowsWhere((row) => folded(data.ids[row]).includes(sought)) : [];
  return [inIds, [inIds.length ? `No id is exactly “${query}”. These contain it.` : `No row matches “${query}”.`, ...notes]];
}

function search() {
  const query = $("search").value.trim();
  if (query) return showRows(...find(query));
  aimAt(allRows);
  return select(null);
}

const selectedIds = () => inInputOrder(state.selected).map((row) => data.ids[row]);
const saveIds = () => download("selection.csv", csvText([data.id_name, ...selectedIds()].map((id) => [id])));
const saveExactIds = () => download("selection.txt", selectedIds().map((id) => `${id}\n`).join(""));

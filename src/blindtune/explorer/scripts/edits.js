// Naming and merging groups, and edits.toml. Each level has its own list of edits, and the shown one's are saved.

for (const level of levels) {
  Object.assign(level, { edits: [], studyCodes: level.codes });
  replayEdits(level);
}

/** Sets the level's `codes` and `byNumber` to the study's groups as the edits leave them. */
function replayEdits(level) {
  const groups = new Map(level.groups.map((group) => [group.number, { ...group, parts: [group.number] }]));
  for (const { merge, group, name } of level.edits) {
    if (merge) {
      const [kept, joined] = merge.map((number) => groups.get(number));
      groups.set(kept.number, {
        number: kept.number,
        name: kept.isNamed ? kept.name : `${kept.name} + ${joined.name}`,
        isNamed: kept.isNamed,
        size: kept.size + joined.size,
        parts: [...kept.parts, ...joined.parts],
        separated: null,
      });
      groups.delete(joined.number);
    } else {
      Object.assign(groups.get(group), { name, isNamed: true });
    }
  }
  const mergedInto = new Map([...groups.values()].flatMap(({ number, parts }) => parts.map((part) => [part, number])));
  level.codes = level.studyCodes.map((code) => mergedInto.get(code) ?? -1);
  level.byNumber = groups;
  level.annotations = null;
}

function changeEdits(edits, groupToShow) {
  state.level.edits = edits;
  replayEdits(state.level);
  unsaved.add("edits");
  colourBy(state.level);
  if (groupToShow === undefined) select(null);
  else selectGroup(groupToShow);
}

const nameGroup = (group, name) => changeEdits([...state.level.edits, { group, name }], group);

function mergeGroups(...numbers) {
  const merge = numbers.toSorted((a, b) => a - b);
  changeEdits([...state.level.edits, { merge }], merge[0]);
}

const undoEdit = () => changeEdits(state.level.edits.slice(0, -1));
const isAnotherLevel = () => state.level !== levels[data.recommended];

function showEdits() {
  const { edits, title } = state.level;
  const lines = edits.map(({ merge, group, name }) => merge ? `Merge ${merge.join(" and ")}` : `Name ${group} “${name}”`);
  if (isAnotherLevel()) lines.unshift(`Take ${title} as the study's groups`);
  $("edits").hidden = !lines.length;
  $("undo").disabled = !edits.length;
  $("edit-list").replaceChildren(...lines.map((line) => element("li", {}, line)));
}

function saveEdits() {
  // A JSON string is a TOML string, but for the delete character and halves of surrogate pairs.
  const quoted = (text) => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");
  const keys = state.level.edits.map(({ merge, group, name }) =>
    merge ? `merge = [${merge.join(", ")}]` : `name = { ${group} = ${quoted(name)} }`);
  if (isAnotherLevel()) keys.unshift(`level = ${state.level.number}`);
  const tables = [data.edits.trim(), ...keys.map((key) => `[[edit]]\n${key}`)];
  download("edits.toml", `${tables.filter(Boolean).join("\n\n")}\n`);
  unsaved.delete("edits");
}

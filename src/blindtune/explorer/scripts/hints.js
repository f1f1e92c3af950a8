// Classes that a person gives to rows, and hints.csv.

const hints = new Map(); // from a row to its class

/** An empty class takes the rows' hints away. */
function setHints(rows, hint) {
  for (const row of rows) {
    if (hint) hints.set(row, hint);
    else hints.delete(row);
  }
  unsaved[hints.size ? "add" : "delete"]("hints");
  const lines = [...Map.groupBy(hints.keys(), (row) => hints.get(row))].map(([name, members]) =>
    element("div", { className: "hint" },
      entry({ text: name, remark: counted(members.length), onclick: () => select(members) }),
      element("button", { onclick: () => setHints(members, "") }, "Remove")));
  $("hint-list").replaceChildren(...lines);
  $("hints").hidden = !hints.size;
}

function saveHints() {
  const idName = ["row", "hint"].includes(data.id_name) ? `input_${data.id_name}` : data.id_name;
  const line = (row, id, hint) => data.has_id ? [row, id, hint] : [row, hint];
  const lines = inInputOrder([...hints.keys()]).map((row) => line(String(inputRows[row]), data.ids[row], hints.get(row)));
  download("hints.csv", csvText([line("row", idName, "hint"), ...lines]));
  unsaved.delete("hints");
}

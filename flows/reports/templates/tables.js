const text = (row, at) => row.cells[at]?.textContent.trim() ?? "";
const number = (cell) => (/^[-+<]? ?[\d,]*\.?\d+(e[-+]\d+)?%?$/.test(cell) ? Number(cell.replace(/[<,% ]/g, "")) : NaN);
const blank = (cell) => cell === "" || cell === "–";
const words = new Intl.Collator(undefined, { numeric: true });

for (const table of document.querySelectorAll("table.sorts")) {
  const titles = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  if (body.rows.length < 2) continue;
  titles.forEach((title, at) => {
    const button = document.createElement("button");
    button.append(...title.childNodes);
    title.append(button);
    button.onclick = () => {
      const sign = title.ariaSort === "ascending" ? -1 : 1;
      for (const other of titles) other.ariaSort = null;
      title.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...[...body.rows].sort((first, second) => {
        const a = text(first, at), b = text(second, at), gap = number(a) - number(b);
        return blank(a) - blank(b) || sign * (Number.isNaN(gap) ? words.compare(a, b) : gap);
      }));
    };
  });
}

for (const box of document.querySelectorAll("input[type=search]")) {
  box.oninput = () => {
    const wanted = box.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
    for (const row of box.closest("section, details").querySelectorAll("tbody tr")) {
      row.hidden = wanted.length > 0 && !wanted.some((word) => text(row, 0).toLowerCase().includes(word));
    }
  };
}

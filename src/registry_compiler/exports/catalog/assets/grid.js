// registry-compiler catalog. Lays the grid out again as a window on the rows and columns that the filters leave.
"use strict";
const ROWS = 50;
const COLUMNS = 30;

function readGrid(table) {
  const [corner, ...headers] = table.tHead.rows[0].cells;
  const orgs = headers.map((header) => ({ header, text: fold(header.textContent) }));
  const tools = [...table.tBodies[0].rows].map((row) => {
    const [header, ...rest] = row.cells;
    const cells = new Map();
    let column = 0;
    for (const cell of rest) {
      if (cell.firstElementChild) cells.set(orgs[column], cell);
      column += cell.colSpan;
    }
    return { header, cells, text: fold(`${header.textContent} ${header.firstElementChild.title}`) };
  });
  return { corner, orgs, tools };
}

// Returns a function from all the items to those on the current page.
function pager(noun, size, redraw) {
  const box = document.getElementById(`${noun}-pager`);
  const [tally, previous, next] = box.children;
  let start = 0;
  for (const [button, step] of [[previous, -size], [next, size]]) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled === "true") return;
      start += step;
      redraw();
    });
  }
  return (items, restart) => {
    if (restart) start = 0;
    const end = Math.min(start + size, items.length);
    box.hidden = items.length <= size;
    tally.value = `${start + 1}–${end} of ${items.length.toLocaleString("en")} ${noun}`;
    previous.ariaDisabled = String(start === 0);
    next.ariaDisabled = String(end === items.length);
    return items.slice(start, end);
  };
}

function rowOf(cells) {
  const row = document.createElement("tr");
  row.append(...cells);
  return row;
}

function showGrid(table) {
  const { corner, orgs, tools } = readGrid(table);
  const pageOfTools = pager("tools", ROWS, () => draw(false, true));
  const pageOfOrgs = pager("organisations", COLUMNS, () => draw(false, false));
  let found = [];
  let wanted = [];

  function draw(restartRows, restartColumns) {
    const rows = pageOfTools(found, restartRows);
    // A wide grid is mostly empty, so it shows only the organisations that hold these tools, the first tool's first.
    const used = wanted.length > COLUMNS ? [...new Set(rows.flatMap((row) => row.holders))] : wanted;
    const columns = pageOfOrgs(used, restartColumns);
    for (const { tool, holders } of rows) {
      const unseen = holders.filter((org) => !columns.includes(org)).length;
      tool.header.dataset.unseen = unseen ? `+${unseen}` : "";
      tool.header.title = unseen ? `${unseen} more in other columns` : "";
    }
    const cellsOf = ({ tool }) => columns.map((org) => tool.cells.get(org) ?? document.createElement("td"));
    table.tHead.replaceChildren(rowOf([corner, ...columns.map((org) => org.header)]));
    table.tBodies[0].replaceChildren(...rows.map((row) => rowOf([row.tool.header, ...cellsOf(row)])));
    table.classList.toggle("upright", columns.length > 8);
    table.parentElement.classList.toggle("drawn", rows.length > 0);
    document.getElementById("grid-empty").hidden = rows.length > 0;
  }

  watchFilters(document.getElementById("grid-filters"), ({ q, org, only }) => {
    const [toolMatches, orgMatches] = [matcher(q), matcher(org)];
    wanted = orgs.filter((each) => orgMatches(each.text));
    const allowed = new Set(wanted);
    const holdersOf = ({ cells }) =>
      [...cells.keys()].filter((each) => allowed.has(each) && (!only || cells.get(each).querySelector(`.${only}`)));
    found = tools
      .filter((tool) => toolMatches(tool.text))
      .map((tool) => ({ tool, holders: holdersOf(tool) }))
      .filter((row) => row.holders.length || !(org || only));
    draw(true, true);
  });
}

if (document.getElementById("grid")) showGrid(document.getElementById("grid"));

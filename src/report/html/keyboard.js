// A matrix or a drawing is one stop for Tab. The arrow keys move among its cells, and Enter opens one.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The nearest cell in a direction, and in the same row or column if there is one.
function cellToward(from, [right, down], cells) {
  const centreOf = (cell) => {
    const box = cell.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const [x, y] = centreOf(from);
  let [nearest, least] = [from, Infinity];
  for (const cell of cells) {
    const [otherX, otherY] = centreOf(cell);
    const ahead = (otherX - x) * right + (otherY - y) * down;
    const distance = ahead + 50 * Math.abs((otherX - x) * down + (otherY - y) * right);
    if (ahead > 2 && distance < least) [nearest, least] = [cell, distance];
  }
  return nearest;
}

function withKeys(container, selector = "[data-result]") {
  const cells = [...container.querySelectorAll(selector)];
  const first = cells.find((cell) => cell.matches(".marked") || cell.querySelector(".marked")) ?? cells[0];
  for (const cell of cells) cell.tabIndex = cell === first ? 0 : -1;
  // What is inside an image is hidden from a screen reader.
  if (container.getAttribute("role") === "img") container.setAttribute("role", "group");
  container.onkeydown = (event) => {
    if (!cells.includes(event.target) || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") {
      event.target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
    } else if (ARROWS[event.key]) {
      const next = cellToward(event.target, ARROWS[event.key], cells);
      for (const cell of cells) cell.tabIndex = cell === next ? 0 : -1;
      next.focus();
    } else {
      return;
    }
    event.preventDefault();
  };
  return container;
}

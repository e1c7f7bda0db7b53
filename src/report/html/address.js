// The address follows the view, so that a reload or a copied link shows the same: "#finding-3,host-2" has that
// finding open and that host chosen, and goes to the last.

const MOST_IN_ADDRESS = 20;
let places = [];

// Adds a place, or with `isShown` false takes it out.
function remember(place, isShown = true) {
  const isKept = (other) => other !== place && /^(finding|host)-/.test(other) && !(other.startsWith("host-") && place.startsWith("host-"));
  places = [...places.filter(isKept).slice(-MOST_IN_ADDRESS), ...(isShown ? [place] : [])];
  history.replaceState(null, "", `#${places.join(",")}`);
}

// Shows a place, and returns the element that takes the focus there.
function show(place) {
  const host = hosts[/^host-(\d+)$/.exec(place)?.[1] - 1];
  if (host && shownHosts.includes(host)) {
    hostChooser.choose(host.index);
    return document.querySelector("#host select");
  }
  const target = document.getElementById(place);
  target?.fill?.();
  for (let element = target; element; element = element.parentElement) if (element.tagName === "DETAILS") element.open = true;
  return target?.matches("details") ? target.firstElementChild : target;
}

function follow() {
  let focus;
  for (const place of location.hash.slice(1).split(",")) {
    const target = show(place);
    if (!target) continue;
    focus = target;
    remember(place);
  }
  if (!focus) return;
  if (focus.matches("section, main")) focus.tabIndex = -1;
  focus.focus({ preventScroll: true });
  (focus.closest("details, section") ?? focus).scrollIntoView();
}

addEventListener("hashchange", follow);
// A link to where the address already points changes no hash.
document.addEventListener("click", (event) => location.hash && event.target.closest("a")?.hash === location.hash && follow());
follow();

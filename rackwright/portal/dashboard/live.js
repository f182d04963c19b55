// A part of a page that keeps itself up to date while it is shown, without taking the user's place away.

import { announce, h, problem } from "./parts.js";

const FOCUSABLE = ':is(a, button):not([tabindex="-1"])';

export function live(draw, seconds) {
  const region = h("div.live", { "aria-busy": "true" }, h("p.empty", {}, "Loading…"));
  const stale = h("div");
  let timer;
  let turn = 0;
  let hasDrawn = false;

  async function refresh() {
    clearTimeout(timer);
    if (turn && !region.isConnected) return removeEventListener("acted", refresh);
    const own = ++turn;
    try {
      if (!(document.hidden && hasDrawn)) {
        const drawn = h("div", {}, await draw());
        if (own !== turn) return;
        swap(region, drawn);
        stale.replaceChildren();
        hasDrawn = true;
      }
    } catch (error) {
      if (own !== turn) return;
      if (!hasDrawn) region.replaceChildren();
      const why = hasDrawn ? "This is no longer up to date. " : error.status === 403 ? "Your role does not show this. " : "";
      announce(stale, problem({ message: why + error.message }));
    }
    region.removeAttribute("aria-busy");
    timer = setTimeout(refresh, seconds * 1000);
  }

  addEventListener("acted", refresh);
  refresh();
  return Object.assign(h("div", {}, stale, region), { refresh });
}

function swap(region, drawn) {
  if (drawn.innerHTML === region.innerHTML) return;
  const name = (element) => element.getAttribute("href") ?? element.textContent;
  const focused = region.contains(document.activeElement) && document.activeElement;
  const alike = () => [...region.querySelectorAll(FOCUSABLE)].filter((each) => name(each) === name(focused));
  const place = focused && alike().indexOf(focused);
  region.replaceChildren(...drawn.childNodes);
  if (focused) (alike()[place] ?? alike()[0] ?? document.querySelector("h1")).focus({ preventScroll: true });
}

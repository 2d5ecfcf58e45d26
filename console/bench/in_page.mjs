// Measurements that run inside a page. Each is sent there as text, so it can use nothing else here.

/**
 * Makes `window.firstPaint` resolve to the time, from the start of navigation, at which the browser
 * finished the first frame that has a function's name on a canvas.
 */
export function watchFirstPaint(mark) {
  let inFrame = false;
  const requestFrame = window.requestAnimationFrame.bind(window);
  window.requestAnimationFrame = (callback) =>
    requestFrame((time) => {
      inFrame = true;
      try {
        callback(time);
      } finally {
        inFrame = false;
      }
    });
  window.firstPaint = new Promise((resolve) => {
    const { prototype } = CanvasRenderingContext2D;
    const { fillText } = prototype;
    const afterFrame = () => setTimeout(() => resolve(performance.now()));
    prototype.fillText = function (text, ...rest) {
      fillText.call(this, text, ...rest);
      if (!text.includes(mark)) return;
      prototype.fillText = fillText;
      if (inFrame) afterFrame();
      else requestFrame(afterFrame);
    };
  });
}

/**
 * Clicks frames all over Sonde's flame graph, and presses Escape after each. Gives the milliseconds
 * from each event until the page is laid out and the canvas's pixels can be read.
 */
export async function timeZooms(count) {
  const view = document.querySelector(".flame-view");
  const canvas = view.querySelector("canvas");
  const zoomedName = () => document.querySelector(".flame-crumbs [aria-current]").textContent;
  const time = async (event) => {
    await new Promise((resolve) => setTimeout(resolve, 50));
    const before = zoomedName();
    const start = performance.now();
    view.dispatchEvent(event);
    await Promise.resolve(); // Preact renders in a microtask, which is ahead of this one.
    if (zoomedName() === before) return undefined;
    view.getBoundingClientRect();
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - start;
  };
  const times = { into: [], out: [] };
  for (let attempt = 0; times.into.length < count; attempt++) {
    if (attempt > 10 * count) throw new Error("clicks do not zoom");
    const { left, top } = view.getBoundingClientRect();
    const clientX = left + ((attempt * 0.618) % 1) * view.clientWidth;
    const clientY = top + 30 + (attempt % 12) * 20;
    const into = await time(new MouseEvent("click", { clientX, clientY }));
    if (into === undefined) continue;
    const out = await time(new KeyboardEvent("keydown", { key: "Escape" }));
    if (out === undefined) throw new Error("Escape does not reset the zoom");
    times.into.push(into);
    times.out.push(out);
  }
  return times;
}

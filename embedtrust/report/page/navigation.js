// Moving about the map, by button and by key, and getting it on to paper.

const PAN_PIXELS = 60;

function setLasso(map, wanted) {
  byId("lasso").ariaPressed = String(wanted);
  map.useLasso(wanted);
}

function navigate(map, rows) {
  const moves = {
    ArrowLeft: () => map.pan(-PAN_PIXELS, 0),
    ArrowRight: () => map.pan(PAN_PIXELS, 0),
    ArrowUp: () => map.pan(0, PAN_PIXELS),
    ArrowDown: () => map.pan(0, -PAN_PIXELS),
    "+": () => map.zoom(2),
    "=": () => map.zoom(2),
    "-": () => map.zoom(0.5),
    Home: () => map.frame(rows.all),
  };
  byId("zoom-in").onclick = moves["+"];
  byId("zoom-out").onclick = moves["-"];
  byId("zoom-all").onclick = moves.Home;
  byId("lasso").onclick = ({ target }) => setLasso(map, target.ariaPressed === "false");
  for (const part of [map.container, byId("zoom-in").parentElement]) {
    part.onkeydown = (event) => {
      if (!moves[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      moves[event.key]();
    };
  }
  const takeFocus = () => map.container.focus({ preventScroll: true, focusVisible: false });
  map.container.addEventListener("pointerdown", takeFocus, { capture: true });

  // Bokeh cannot redraw at the paper's width in time, so a copy is printed, which can be scaled.
  addEventListener("beforeprint", () => {
    const [picture, copy] = [map.picture(), byId("printed-map")];
    Object.assign(copy, { width: picture.width, height: picture.height });
    copy.getContext("2d").drawImage(picture, 0, 0);
  });
}
